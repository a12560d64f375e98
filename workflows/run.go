package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
)

// run is the state of one event's workflow.
type run struct {
	event event.Event
	body  converter.RawValue

	// These fields come from the plan.
	planVersion int
	hasStore    bool
	handlers    []*handler
	skipped     []plan.Skip
	// operatorTimeout is how long a failed handler waits for a retry. It is the retention period.
	operatorTimeout        time.Duration
	redactSearchAttributes bool

	// publishedState and publishedSummary are the current values of two search attributes.
	publishedState   plan.State
	publishedSummary string
	// internalRetries holds the cause for each of Perch's own activities that is being retried.
	internalRetries []string
	// wakeSignals holds the signals that say that an event which a wait step wants has been recorded.
	wakeSignals []plan.WakeSignal
	// grantedTickets holds the turns that a signal has granted.
	grantedTickets []int64
	// wakesLater says that the workflow may stay open after its handlers have ended.
	wakesLater bool
	// scheduledSteps counts the step activities that were scheduled, to give each an id.
	scheduledSteps int

	budget budget
	// copiedBodyBytes counts the copies of the body in the inputs of activities.
	copiedBodyBytes int
	// lastTimer is shared by the failed handlers for whose own timers the history has no room.
	lastTimer workflow.Future

	// runningParts holds the parts of this run's loops that have not ended, by workflow id. It is nil until a loop starts.
	runningParts map[string]*runningPart
	// isPart says that this run is itself a part of a loop. Its handlers are then the items that are running.
	isPart bool
	// queuedCallsLeft is read by [stepRun.maySkipQueue].
	queuedCallsLeft int
}

func newRun(ev event.Event, body converter.RawValue) *run {
	return &run{event: ev, body: takeBody(body), publishedState: plan.Running}
}

// execute plans the event and runs its handlers. If onlyHandler is not empty, no other handler runs.
func (r *run) execute(ctx workflow.Context, onlyHandler string) (plan.Report, error) {
	err := workflow.SetQueryHandler(ctx, plan.QueryReport, func() (plan.Report, error) { return r.report(), nil })
	if err != nil {
		return plan.Report{}, err
	}
	workflow.Go(ctx, r.receiveWakeSignals)
	workflow.Go(ctx, r.receiveRetrySignals)

	allowLongTasks := keepTasksShort(ctx)
	p, err := r.makePlan(planningContext(ctx), plan.Request{Event: r.event, OnlyHandler: onlyHandler})
	if err != nil {
		return r.finish(ctx, err)
	}
	r.skipped = p.Skipped
	r.wakesLater = p.WakeLater != nil
	r.operatorTimeout = p.OperatorTimeout.Std()
	r.redactSearchAttributes = p.RedactSearchAttributes
	for _, planned := range p.Handlers {
		r.handlers = append(r.handlers, newHandler(r, planned, p.Resource))
	}
	if !r.mayShareTasks() {
		allowLongTasks()
	}
	r.publishPlan(ctx, p)

	running := workflow.NewWaitGroup(ctx)
	for _, h := range r.handlers {
		running.Go(ctx, h.execute)
	}
	if p.WakeLater != nil {
		running.Go(ctx, func(ctx workflow.Context) { r.wakeWaits(ctx, *p.WakeLater) })
	}
	running.Wait(ctx)
	return r.finish(ctx, r.result())
}

func (r *run) makePlan(ctx workflow.Context, request plan.Request) (plan.Plan, error) {
	request.Now = reportTime(ctx)
	p, err := runInternal[plan.Plan](ctx, r, "plan", plan.ActivityPlan, request)
	// A retry plans again, and so brings a workflow that an older Perch started up to date.
	if p.Version > r.planVersion {
		r.usePlanVersion(p.Version, p.HasStore)
	}
	return p, err
}

func (r *run) usePlanVersion(version int, hasStore bool) {
	if version > plan.Version {
		// A panic fails only this workflow task, which a newer worker then takes.
		panic(fmt.Sprintf("the plan has format %d, and this worker knows only %d", version, plan.Version))
	}
	r.planVersion = version
	r.hasStore = hasStore
	r.budget.enforced = version >= 2
}

// eventWorkflowID returns the id of the event's own workflow, from which keys and the ids of children are made.
func eventWorkflowID(ctx workflow.Context) string {
	return plan.EventWorkflowID(workflow.GetInfo(ctx).WorkflowExecution.ID)
}

// receiveRetrySignals passes each retry from an operator to the handlers that have failed or, if it asks for that, are retrying.
func (r *run) receiveRetrySignals(ctx workflow.Context) {
	signals := workflow.GetSignalChannelWithOptions(ctx, plan.SignalRetry, workflow.SignalChannelOptions{
		Description: "Resume failed handlers at the step that failed",
	})
	for {
		var signal plan.RetrySignal
		signals.Receive(ctx, &signal)
		for _, h := range r.handlers {
			if h.state == plan.Failed {
				h.retrySignal = &signal
			} else if signal.Now && h.canRetryNow() {
				h.retrySignal = &signal
				h.isRestarting = true
				h.interruptSteps()
			}
		}
	}
}

// hasActiveHandlers reports whether any handler is running, or is still within its
// time to wait for an operator.
func (r *run) hasActiveHandlers() bool {
	return slices.ContainsFunc(r.handlers, func(h *handler) bool {
		return h.state == plan.Running || h.state == plan.Failed && !h.operatorTimedOut
	})
}

// result returns the error that the workflow ends with, once every handler has ended.
func (r *run) result() error {
	for _, h := range r.handlers {
		if h.state == plan.Canceled {
			return temporal.NewCanceledError()
		}
	}
	if failures := r.failureLines(); len(failures) > 0 {
		return temporal.NewNonRetryableApplicationError(strings.Join(failures, "; "), "HandlerFailed", nil)
	}
	return nil
}

// finish writes the event's final state to its search attributes, and returns the workflow's results.
func (r *run) finish(ctx workflow.Context, err error) (plan.Report, error) {
	switch {
	case err == nil:
		r.publishState(ctx, plan.Done, "")
	case temporal.IsCanceledError(err):
		r.publishState(ctx, plan.Canceled, "")
	default:
		r.publishState(ctx, plan.Failed, "")
	}
	return r.report(), err
}
