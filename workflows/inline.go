package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// An inline attempt is a local activity, and costs a third as much as a scheduled one. It has two
// drawbacks. Its result is saved only when the workflow task ends, and that task waits for it.

const (
	// maxInlineHandlers is the most handlers that an event may have if they are to make inline attempts.
	maxInlineHandlers = 8
	// maxSharedTimeout is the longest timeout of a step that runs inline beside other handlers.
	// It limits the short tasks that a slow attempt adds to the history.
	maxSharedTimeout = time.Minute
	// shortTaskTimeout makes a workflow task end after 320 ms. See [keepTasksShort].
	shortTaskTimeout = 400 * time.Millisecond
)

// keepTasksShort keeps a slow inline attempt from holding back the other handlers, until restore is called.
//
// When local activities have used 80% of a task's timeout, the SDK ends the task, and lets them go on
// in a new one. It has no option for that time, so this changes the timeout that it reads. The server
// still allows the real timeout, and replaying does not depend on either. The SDK sets its timer when a
// task's first local activity starts, so this must be called before planning.
func keepTasksShort(ctx workflow.Context) (restore func()) {
	info := workflow.GetInfo(ctx)
	timeout := info.WorkflowTaskTimeout
	if ctx.Value(plan.LoneHandlerKey{}) == nil {
		info.WorkflowTaskTimeout = min(timeout, shortTaskTimeout)
	}
	return func() { info.WorkflowTaskTimeout = timeout }
}

// mayRunInline reports whether the step's first attempt can be made inline now.
func (s *stepRun) mayRunInline(ctx workflow.Context) bool {
	// After two unsaved attempts, a crash would repeat both.
	if !s.handler.allowsInline(s.Step) || s.handler.hasUnsavedAttempt {
		return false
	}
	// The retry that resets a workflow also signals it. See [handler.expectsSignals].
	return !isAfterReset(ctx, fmt.Sprintf("schedule %s#%d", s.title(), s.report.Attempts))
}

func (h *handler) allowsInline(planned plan.Step) bool {
	r := h.run
	switch {
	case !planned.Inline || r.isPart:
		return false
	case len(r.handlers) == 1:
		return !h.expectsSignals()
	}
	// A turn is granted by a signal too, which only a handler that is alone is sure to have read by now.
	needsQueue := func(other *handler) bool { return other.expectsSignals() || other.turn != nil }
	return r.mayShareTasks() && planned.Timeout.Std() <= maxSharedTimeout && !slices.ContainsFunc(r.handlers, needsQueue)
}

// mayShareTasks reports whether the run has several handlers that may make inline attempts side by side.
func (r *run) mayShareTasks() bool {
	return r.planVersion >= 3 && len(r.handlers) > 1 && len(r.handlers) <= maxInlineHandlers
}

// expectsSignals reports whether a signal may be sent for this handler. One that arrives as the
// workflow ends makes Temporal run the last task again, which would repeat an inline attempt.
func (h *handler) expectsSignals() bool {
	waitsOrLoops := slices.ContainsFunc(h.Steps, func(s plan.Step) bool { return s.Wait != nil || s.ForEach != nil })
	return waitsOrLoops || len(h.CancelOn) > 0 || h.retrySignal != nil || h.isInOnFailure()
}

func (s *stepRun) runInline(ctx workflow.Context, name string, task plan.Task) (result plan.Result, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:             s.title(),
		StartToCloseTimeout: s.Timeout.Std() + timeoutMargin,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	result, err = executeLocal[plan.Result](ctx, s.handler.run, name, task)
	if temporal.IsCanceledError(err) {
		s.markMayHaveRun()
	}
	s.handler.hasUnsavedAttempt = !result.Pending
	return result, err
}

// saveEarlierAttempt puts the result of the handler's previous step in the history, if this step can then run inline too.
func (s *stepRun) saveEarlierAttempt(ctx workflow.Context) error {
	h := s.handler
	if h.run.planVersion < 3 || !h.hasUnsavedAttempt || !h.allowsInline(s.Step) || ctx.Err() != nil {
		return nil //nolint:nilerr // The step itself reports the cancel.
	}
	if err := h.run.endTask(ctx, h.Name+": save"); err != nil {
		return err
	}
	h.hasUnsavedAttempt = false
	if ctx.Err() != nil {
		// This task may be the repeat of one that made the attempt, and was then discarded.
		s.markMayHaveRun()
	}
	return ctx.Err()
}
