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

// handler is the state of one handler within a run.
type handler struct {
	plan.Handler
	run      *run
	resource *plan.Resource
	// item is set if this is not a whole handler, but the steps of one item of a loop.
	item *loopItem
	stop *stopper
	// turn is the handler's place in its queue, or nil. isQueued says that it is waiting there.
	turn       *plan.Turn
	isQueued   bool
	turnChecks int
	// rejected is set once a fail step has named some members of a group.
	rejected *rejected
	// progress holds the steps that have started, by id. It is kept when a retry changes the plan.
	progress map[string]*stepRun
	// current is the step that is running, or that ran last.
	current *stepRun
	// outputBytes is the size of the outputs that the handler's steps have kept.
	outputBytes int
	// hasSucceededStep says that a step has succeeded. A retry then does not check the handler's conditions again.
	hasSucceededStep bool
	// hasUnsavedAttempt says that the result of an inline attempt may not be in the history yet.
	hasUnsavedAttempt bool
	// clock is read by [handler.scheduledTime].
	clock time.Time

	state      plan.State
	failure    *plan.Failure
	skipReason string
	// failureCause is the short form of failure, while the handler waits for an operator.
	failureCause string
	// retryCause is set while a step is being retried.
	retryCause string
	// retrySignal is the operator's latest request for a retry, or nil.
	retrySignal *plan.RetrySignal
	// interruptSteps cancels the steps that are running. It is nil in a plan of version 1, whose
	// older workers would not act alike. isRestarting says that it was called in order to retry at once.
	interruptSteps workflow.CancelFunc
	isRestarting   bool
	// operatorTimedOut says that the failed handler has waited its full time for an operator.
	operatorTimedOut bool
}

func newHandler(r *run, planned plan.Handler, resource *plan.Resource) *handler {
	return &handler{
		Handler:  planned,
		run:      r,
		resource: resource,
		stop:     &stopper{},
		turn:     planned.Turn,
		progress: map[string]*stepRun{},
		state:    plan.Running,
	}
}

// execute runs the handler's steps. Each time that one fails, it waits for an operator to retry.
func (h *handler) execute(ctx workflow.Context) {
	for h.state == plan.Running {
		h.failure = h.runFromStart(ctx)
		switch {
		case h.stop.by != nil:
		case h.skipReason != "":
			h.state = plan.Skipped
			h.failure = nil
		case h.failure == nil:
			h.state = plan.Done
		case ctx.Err() != nil:
			h.state = plan.Canceled
			h.failure = nil
		case h.isRestarting:
			h.replan(ctx)
		default:
			retry := h.waitForOperator(h.stop.until(ctx))
			if retry {
				h.replan(ctx)
			} else if ctx.Err() != nil {
				h.state = plan.Canceled
			}
		}
		if h.stop.by != nil {
			h.state = plan.Stopped
			h.failure = nil
			h.run.publishFailures(ctx)
		}
	}
	h.endWatch(ctx)
	h.leaveQueue(ctx)
}

// runFromStart runs the handler's steps, unless its cancel_on or an error in its plan prevents that.
func (h *handler) runFromStart(ctx workflow.Context) *plan.Failure {
	h.isRestarting = false
	if err := h.awaitFirstTurn(ctx); err != nil {
		return &plan.Failure{Step: orderStep, Message: failureOf(err).Message}
	}
	failure := h.startWatch(ctx)
	if h.Error != "" {
		return &plan.Failure{Message: h.Error}
	}
	ctx = h.stop.until(ctx)
	if h.run.planVersion >= 2 {
		ctx, h.interruptSteps = workflow.WithCancel(ctx)
	}
	if failure == nil {
		failure = h.checkStop(ctx)
	}
	if failure == nil {
		failure = h.runSteps(ctx, h.Steps)
	}
	if failure == nil && h.stop.by == nil {
		failure = h.failRejected()
	}
	return cmp.Or(h.stop.failure, failure)
}

// runSteps runs, in order, the steps that have not yet succeeded. It returns nil unless one fails.
func (h *handler) runSteps(ctx workflow.Context, steps []plan.Step) *plan.Failure {
	for i, planned := range steps {
		s := h.stepRunFor(planned.ID)
		h.current = s
		// A skipped step stays skipped, or a retry could run both of two alternative steps. The
		// conditions of on_failure steps are evaluated again, because they may depend on the failure.
		staysSkipped := s.report.State == plan.Skipped && s.If == planned.If && !h.isInOnFailure()
		if staysSkipped || s.isDoneForGood() {
			continue
		}
		canceledBefore := ctx.Err() != nil
		stop, failure := s.execute(ctx, planned)
		if !h.isInOnFailure() && s.isDoneForGood() {
			h.hasSucceededStep = true
		}
		if canceledBefore {
			h.noteDiscardedAttempt(steps[i:])
		} else if failure != nil && s.canceledAfterSleep {
			h.noteDiscardedAttempt(steps[i+1:])
		}
		if failure == nil && s.hasWaited() {
			failure = h.checkStop(ctx)
		}
		if stop || failure != nil || h.stop.by != nil {
			return failure
		}
	}
	return nil
}

// canRetryNow reports whether an operator can cut the delay before a step's next attempt short.
func (h *handler) canRetryNow() bool {
	return h.state == plan.Running && h.retryCause != "" && h.interruptSteps != nil
}

// isInOnFailure reports whether the steps that are running now are the on_failure steps.
func (h *handler) isInOnFailure() bool { return h.failure != nil }

func (h *handler) stepRunFor(id string) *stepRun {
	if h.progress[id] == nil {
		h.progress[id] = &stepRun{handler: h}
	}
	return h.progress[id]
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

// refreshResource brings `resource` up to date after a sleep or a wait.
func (h *handler) refreshResource(ctx workflow.Context) error {
	if !h.ReadsResource || h.resource == nil {
		return nil
	}
	request := plan.Request{Event: h.run.event, Resource: h.resource}
	resource, err := runInternal[plan.Resource](ctx, h.run, h.Name+": read status", plan.ActivityReadResource, request)
	if err != nil {
		return err
	}
	h.resource = &resource
	return nil
}
