package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// A handler's cancel_on is checked at three kinds of moment. A watcher checks whenever an event
// that may stop the handler is recorded. The handler checks before its first step and after it has
// waited, and first lets earlier events be recorded. And each attempt checks before it makes its call.

// cancelOnStep stands in for a step's id where cancel_on itself is what fails.
const cancelOnStep = "cancel_on"

// stopper is the state of a handler's cancel_on. The items in one part of a loop share one.
type stopper struct {
	// cancelOn is nil while nothing is watched.
	cancelOn *plan.CancelOn
	// by is the event that has stopped the handler.
	by *plan.StoppedBy
	// failure is set if the watcher could not evaluate a condition.
	failure *plan.Failure

	interrupt  workflow.CancelFunc
	endWatcher workflow.CancelFunc
}

// until returns a context that also ends when the handler is stopped.
func (s *stopper) until(ctx workflow.Context) workflow.Context {
	if s.cancelOn == nil {
		return ctx
	}
	ctx, s.interrupt = workflow.WithCancel(ctx)
	if s.by != nil {
		s.interrupt()
	}
	return ctx
}

// stopIfFound stops the handler, unless the event is nil.
func (s *stopper) stopIfFound(by *plan.StoppedBy) {
	if by == nil || s.by != nil {
		return
	}
	s.by = by
	if s.interrupt != nil {
		s.interrupt()
	}
}

func (h *handler) stopCheck(cancelOn plan.CancelOn) plan.StopCheck {
	return plan.StopCheck{Event: h.run.event, Handler: h.Name, CancelOn: cancelOn}
}

// startWatch begins to watch for the events of the handler's cancel_on, as the current plan has it.
func (h *handler) startWatch(ctx workflow.Context) *plan.Failure {
	h.endWatch(ctx)
	h.stop.failure = nil
	if len(h.CancelOn) == 0 {
		return nil
	}
	signalsRead := len(h.run.wakeSignals)
	request := h.stopCheck(plan.CancelOn{Watches: h.CancelOn, Resource: h.resource})
	cancelOn, err := runInternal[plan.CancelOn](ctx, h.run, h.Name+": watch", plan.ActivityWatch, request)
	if err != nil || len(cancelOn.Watches) == 0 {
		return cancelOnFailure(err)
	}
	h.stop.cancelOn = &cancelOn
	ctx, h.stop.endWatcher = workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) { h.watch(ctx, cancelOn, signalsRead) })
	return nil
}

// watch checks at each wake signal that is meant for the handler's cancel_on.
func (h *handler) watch(ctx workflow.Context, cancelOn plan.CancelOn, signalsRead int) {
	isForCancelOn := func(signal plan.WakeSignal) bool {
		isNamed := func(watch plan.Watch) bool { return slices.Contains(signal.Steps, h.Name+"/"+watch.ID) }
		// An older Perch names no step in its signals.
		return len(signal.Steps) == 0 || slices.ContainsFunc(cancelOn.Watches, isNamed)
	}
	for checks := 0; h.stop.by == nil; {
		if workflow.Await(ctx, func() bool { return len(h.run.wakeSignals) > signalsRead }) != nil {
			return
		}
		signals := h.run.wakeSignals[signalsRead:]
		signalsRead += len(signals)
		if !slices.ContainsFunc(signals, isForCancelOn) {
			continue
		}
		// Signals without end would fill the history. The checks after a wait and before an attempt need none.
		checks++
		if checks%maxWakeUps == 0 && workflow.GetVersion(ctx, "limit-watch", workflow.DefaultVersion, 1) == 1 {
			h.unwatch(ctx, cancelOn)
		}
		result, err := runInternal[plan.Result](ctx, h.run, h.Name+": check", plan.ActivityCheckStop, h.stopCheck(cancelOn))
		if ctx.Err() != nil {
			return
		}
		h.stop.stopIfFound(result.StoppedBy)
		// A handler that cannot tell whether it should stop must not go on.
		if err != nil && h.state == plan.Running && !h.isInOnFailure() {
			h.stop.failure = cancelOnFailure(err)
			h.stop.interrupt()
		}
	}
}

// checkStop stops the handler if any event that has been acknowledged by now says so. It waits for those
// that are still in a spool. It returns nil if the handler may go on.
func (h *handler) checkStop(ctx workflow.Context) *plan.Failure {
	if h.stop.cancelOn == nil {
		return nil
	}
	check := h.stopCheck(*h.stop.cancelOn)
	check.Before = workflow.Now(ctx).UTC()
	holding := check
	holding.Holding = true
	result, err := checkTimeline(ctx, h.run, h.Name+"/"+cancelOnStep, plan.ActivityCheckStop, check, holding)
	h.stop.stopIfFound(result.StoppedBy)
	// A condition that cannot be evaluated does not keep on_failure from reporting that.
	if err == nil || h.isInOnFailure() {
		err = ctx.Err()
	}
	return cancelOnFailure(err)
}

// endWatch ends the watch, if there is one.
func (h *handler) endWatch(ctx workflow.Context) {
	if h.stop.cancelOn == nil {
		return
	}
	h.stop.endWatcher()
	cancelOn := *h.stop.cancelOn
	h.stop.cancelOn = nil
	h.unwatch(ctx, cancelOn)
}

// unwatch asks for no more signals. If the store is down, the rows stay until the workflow is gone.
func (h *handler) unwatch(ctx workflow.Context, cancelOn plan.CancelOn) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:             h.Name + ": end the watch",
		StartToCloseTimeout: 3 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	_, _ = executeLocal[struct{}](ctx, h.run, plan.ActivityUnwatch, h.stopCheck(cancelOn))
}

func cancelOnFailure(err error) *plan.Failure {
	if err == nil {
		return nil
	}
	failure := failureOf(err)
	failure.Step = cancelOnStep
	return failure
}
