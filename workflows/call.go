package workflows

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// timeoutSlack lets an activity report its own timeout, in plainer words than
// Temporal's.
const timeoutSlack = 5 * time.Second

// call performs a step that has a side effect, retrying it as planned.
func (s *step) call(ctx workflow.Context, activity string) error {
	window, err := s.keyWindow(ctx)
	if err != nil {
		return err
	}
	began := workflow.Now(ctx)
	task := s.task()
	task.Key = plan.Key(workflow.GetInfo(ctx).WorkflowExecution.ID, s.handler.Name, s.ID, s.key.generation)
	before := s.report.Attempts

	result := plan.Result{NotYet: true}
	if s.mayInline() {
		result, err = s.tryInline(ctx, activity, task)
		if err != nil && s.worthRetrying(err, window) {
			failure := failureOf(err)
			pause := max(failure.Pause, s.Retry.Wait).Std()
			s.report.State, s.report.Attempts, s.report.LastError = plan.Retrying, before+1, failure.Message
			task.Tried, window = 1, window-pause
			result.NotYet, err = true, s.sleep(ctx, pause)
		}
	}
	if err == nil && result.NotYet {
		result, err = s.schedule(ctx, activity, task, window)
	}

	if err != nil {
		failure := failureOf(err)
		s.report.Attempts = before + max(failure.Attempts, task.Tried)
		s.noteOutcome(began, failure)
		return err
	}
	s.report.Attempts, s.output = before+result.Attempts, result.Output
	return nil
}

// mayInline reports whether the first attempt can be a local activity, which
// costs a third of what a scheduled one does. Its outcome is saved only when the
// workflow task ends, and the task stalls meanwhile. So it must have no sibling
// to hold up, no unsaved step before it for a crash to repeat, and no signal on
// the way, since one that arrives as the run closes makes the task run again.
func (s *step) mayInline() bool {
	h := s.handler
	waits := slices.ContainsFunc(h.Steps, func(planned plan.Step) bool { return planned.Wait != nil })
	return s.Inline && len(h.run.handlers) == 1 && !h.run.unsaved && !waits && h.order == nil && h.failure == nil
}

func (s *step) tryInline(ctx workflow.Context, activity string, task plan.Task) (result plan.Result, err error) {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary:             literal(s.title()),
		StartToCloseTimeout: s.Timeout.Std() + timeoutSlack,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err = workflow.ExecuteLocalActivity(ctx, activity, task, s.handler.run.body).Get(ctx, &result)
	s.handler.run.unsaved = !result.NotYet
	return result, err
}

// worthRetrying applies the retry policy to a failed first attempt.
func (s *step) worthRetrying(err error, window time.Duration) bool {
	pause := max(failureOf(err).Pause, s.Retry.Wait).Std()
	return !isFinal(err) && s.Retry.Attempts != 1 && pause < window
}

// schedule leaves the remaining attempts to Temporal, which retries without
// adding to the history.
func (s *step) schedule(ctx workflow.Context, activity string, task plan.Task, window time.Duration) (result plan.Result, err error) {
	r := s.handler.run
	r.activities++
	s.report.ActivityID = fmt.Sprintf("%s#%d", s.title(), r.activities)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID:             s.report.ActivityID,
		Summary:                literal(s.title()),
		TaskQueue:              s.Queue,
		ScheduleToCloseTimeout: window,
		StartToCloseTimeout:    s.Timeout.Std() + timeoutSlack,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            retryPolicy(s.Retry, task.Tried),
	})
	err = workflow.ExecuteActivity(ctx, activity, task, r.bodyForActivity()).Get(ctx, &result)
	r.unsaved = false
	return result, err
}

func retryPolicy(retry plan.Retry, tried int) *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: retry.Pause(tried + 1),
		MaximumInterval: retry.MaxWait.Std(),
		MaximumAttempts: int32(max(retry.Attempts-tried, 0)), //nolint:gosec // the config bounds attempts
	}
}

// isFinal reports whether trying again cannot help.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && refusal.NonRetryable() || temporal.IsCanceledError(err)
}
