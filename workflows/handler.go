package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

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

// isInOnFailure reports whether the steps that are running now are the on_failure steps.
func (h *handler) isInOnFailure() bool { return h.failure != nil }

func (h *handler) stepRunFor(id string) *stepRun {
	if h.progress[id] == nil {
		h.progress[id] = &stepRun{handler: h}
	}
	return h.progress[id]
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
