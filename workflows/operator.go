package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// onFailureGrace is how long on_failure steps may run before their handler is shown
// as failed. They go on after that, but they cannot hide the failure.
const onFailureGrace = 10 * time.Second

// canRetryNow reports whether an operator can cut the delay before a step's next attempt short.
func (h *handler) canRetryNow() bool {
	return h.state == plan.Running && h.retryCause != "" && h.interruptSteps != nil
}

// waitForOperator runs the on_failure steps, shows the handler as failed, and reports
// whether an operator asked for a retry in time. A retry cancels any on_failure step
// that is still running.
func (h *handler) waitForOperator(ctx workflow.Context) (retry bool) {
	workflow.GetLogger(ctx).Error("handler failed", "handler", h.Name, "step", h.failure.Step, "error", h.failure.Message)
	metrics := workflow.GetMetricsHandler(ctx).WithTags(map[string]string{"handler": h.Name})
	metrics.Counter(plan.MetricHandlerFailures).Inc(1)
	h.retrySignal = nil
	h.selectFailed()

	waiting, stopWaiting := workflow.WithCancel(ctx)
	onFailureEnded := h.startOnFailure(waiting)
	h.state = plan.Failed
	// Loops that fail in the same way are grouped, however many of their items do.
	cause := cmp.Or(h.failure.FirstItem, h.failure)
	h.failureCause = h.run.cause(h.Name, cause.Step, cause)
	h.run.publishFailures(ctx)

	retryRequested := func() bool { return h.retrySignal != nil }
	retry, err := h.run.await(waiting, h.run.operatorTimeout, h.Name+" failed: retry or cancel", retryRequested)
	if errors.Is(err, errHistoryFull) {
		h.run.awaitLastTimer(waiting)
	}
	h.operatorTimedOut = !retry
	if h.operatorTimedOut {
		// An operator can still retry this handler for as long as another keeps the workflow open.
		err := workflow.Await(waiting, func() bool { return retryRequested() || !h.run.hasActiveHandlers() })
		retry = err == nil && retryRequested()
		h.operatorTimedOut = !retry
	}

	stopWaiting()
	uncancelable, _ := workflow.NewDisconnectedContext(ctx)
	_ = workflow.Await(uncancelable, onFailureEnded) // Only a canceled context makes this fail.
	return retry
}

// awaitLastTimer keeps a workflow whose history is full open, and so visible as failed, for the
// time that an operator has. It cannot be retried any more.
func (r *run) awaitLastTimer(ctx workflow.Context) {
	if r.lastTimer == nil {
		uncancelable, _ := workflow.NewDisconnectedContext(ctx)
		r.lastTimer = workflow.NewTimerWithOptions(uncancelable, r.operatorTimeout, workflow.TimerOptions{Summary: "history is full"})
	}
	_ = workflow.Await(ctx, r.lastTimer.IsReady) // The caller notices a cancel.
}

// startOnFailure starts the on_failure steps, after which the handler's turn ends, and waits a short time for them.
// The function that it returns reports whether they have ended.
func (h *handler) startOnFailure(ctx workflow.Context) (ended func() bool) {
	running := len(h.OnFailure) > 0 || h.turn != nil
	ended = func() bool { return !running }
	if !running {
		return ended
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		failure := h.runSteps(ctx, h.OnFailure)
		if failure != nil && ctx.Err() == nil {
			workflow.GetLogger(ctx).Error("on_failure step failed", "handler", h.Name, "step", failure.Step, "error", failure.Message)
		}
		if h.turn != nil && ctx.Err() == nil {
			h.endFailedTurn(ctx)
		}
		running = false
	})
	_, _ = h.run.await(ctx, onFailureGrace, "on_failure of "+h.Name, ended) // Without a timer, there is no grace.
	return ended
}

// replan prepares a failed handler for a retry. It takes the handler's steps from the current config.
func (h *handler) replan(ctx workflow.Context) {
	h.state = plan.Running
	h.failure = nil
	h.clock = workflow.Now(ctx)
	h.selectForRetry()
	h.run.publishFailures(ctx)

	p, err := h.run.makePlan(ctx, plan.Request{Event: h.run.event, OnlyHandler: h.Name, Started: h.hasSucceededStep, Resource: h.resource})
	switch {
	case err != nil:
		h.Error = failureOf(err).Message
	case len(p.Handlers) == 0:
		h.state = plan.Skipped
		h.skipReason = p.Skipped[0].Reason
	default:
		h.Handler = p.Handlers[0]
		h.resource = p.Resource
		h.turn = cmp.Or(h.Turn, h.turn)
	}
}
