package workflows

import (
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// timeoutMargin gives an activity time to report its own timeout, whose message is
// clearer than Temporal's.
const timeoutMargin = 5 * time.Second

// maxSeparateAttempts is the largest `retry.attempts` for which each attempt may be an activity of its own.
const maxSeparateAttempts = 100

// queuedCallsAfterRefusal is how many calls use their destination's queue after one was not allowed to skip it.
const queuedCallsAfterRefusal = 50

// errPutOff is the error of a step whose time ran out while an attempt was put off.
var errPutOff = errors.New("the time for retries ran out before the next attempt could be made")

// call runs a step whose work is an activity.
func (s *stepRun) call(ctx workflow.Context, activityName string) (err error) {
	if s.Paginates() {
		return s.readPages(ctx, activityName)
	}
	if err := s.saveEarlierAttempt(ctx); err != nil {
		return err
	}
	if recalled, err := s.recall(ctx); recalled || err != nil {
		return err
	}
	s.output, err = s.callWithRetries(ctx, activityName, s.task())
	return err
}

// callWithRetries runs a step's activity until it succeeds, fails permanently, or runs
// out of time or attempts. The first attempt is an activity of its own, so that the
// workflow learns of a failure and can show that it is retrying. Temporal makes the
// later attempts within one activity, which adds nothing to the history.
func (s *stepRun) callWithRetries(ctx workflow.Context, activityName string, task plan.Task) (none plan.Output, err error) {
	if err := s.checkKeyNotExpired(ctx); err != nil {
		return none, err
	}
	startedAt := workflow.Now(ctx)
	// An operator's retry calls this again, so the step may have made attempts already.
	earlierAttempts := s.report.Attempts
	keyIsNew := s.key.firstUsedAt.IsZero()
	task.Key = s.idempotencyKey(ctx, task)

	var lastFailure *plan.Failure
	refusals := 0
	// The window is how long the next activity may keep trying. See idempotency.go for the key's TTL.
	window := s.limitToKeyTTL(ctx, s.Retry.Within.Std(), 0)
	for {
		scheduledAt := workflow.Now(ctx)
		policyAllowedRetries := !s.isSingleAttempt(activityName, task)
		result, err := s.runActivity(ctx, activityName, task, window)
		if err == nil {
			s.report.Attempts = earlierAttempts + result.Attempts
		}
		if err == nil && !result.Pending {
			return result.Output, nil
		}

		var delay time.Duration
		switch {
		case err == nil:
			err = errPutOff
			delay = s.notePutOff(ctx, &task, result)
			startedAt = startedAt.Add(delay) // The time that an attempt is held back does not count.
		case errors.Is(err, errHistoryFull), s.handler.stop.by != nil && temporal.IsCanceledError(err):
			return none, s.giveUp(err, nil)
		case timedOutInQueue(err):
		case isFromOlderWorker(err) && s.handler.run.planVersion >= 2:
			refusals++
			delay = min(time.Duration(refusals)*time.Second, time.Minute)
			s.showRetrying(ctx, &plan.Failure{Message: "only a worker of an older Perch has taken this step; finish the upgrade"})
		default:
			lastFailure = failureOf(err)
			task.PriorAttempts = max(lastFailure.Attempts, task.PriorAttempts+1)
			delay = max(lastFailure.RetryDelay, s.Retry.Wait).Std()
			s.report.Attempts = earlierAttempts + task.PriorAttempts
			s.recordKeyUse(scheduledAt, lastFailure, keyIsNew && task.PriorAttempts == 1)
		}
		if isPermanent(err) || isOutOfAttempts(err, policyAllowedRetries, s.Retry, task.PriorAttempts) {
			return none, s.giveUp(err, lastFailure)
		}
		window = s.limitToKeyTTL(ctx, s.retryTimeLeft(ctx, startedAt, delay), delay)
		if window <= 0 {
			return none, s.giveUp(err, lastFailure)
		}
		if lastFailure != nil {
			s.showRetrying(ctx, lastFailure)
		}
		if err := s.pause(ctx, delay); err != nil {
			return none, err
		}
		// The check of cancel_on may have waited for a backlog.
		if task.CancelOn != nil {
			if window = s.limitToKeyTTL(ctx, window, 0); window <= 0 {
				return none, s.giveUp(err, lastFailure)
			}
		}
	}
}

// notePutOff prepares the task for another try at an attempt that did not count, and returns the delay before that.
func (s *stepRun) notePutOff(ctx workflow.Context, task *plan.Task, result plan.Result) time.Duration {
	if result.Attempts > task.PriorAttempts {
		s.key.hadNoEffect = false // Temporal has made attempts whose failures the workflow has not seen.
	}
	task.PriorAttempts = result.Attempts
	switch {
	case result.TokenRefusal != nil:
		task.TokenRefusal = result.TokenRefusal
		return 0
	case result.Until.IsZero():
		return time.Second // The handler may have to stop, which the pause finds out.
	}
	s.report.State = plan.Waiting
	// The delay is never zero, in case the worker's clock is behind Temporal's.
	return max(result.Until.Sub(workflow.Now(ctx)), time.Second)
}

// retryTimeLeft returns how long the step may keep trying once the delay is over.
// The time for which its destination was paused does not count.
func (s *stepRun) retryTimeLeft(ctx workflow.Context, startedAt time.Time, delay time.Duration) time.Duration {
	elapsed := workflow.Now(ctx).Sub(startedAt)
	left := s.Retry.Within.Std() - elapsed - delay
	if left > 0 || s.Queue == "" {
		return left
	}
	query := plan.PauseQuery{Queue: s.Queue, Since: startedAt}
	paused, _ := runInternal[plan.PauseResult](ctx, s.handler.run, s.title()+": paused?", plan.ActivityTimePaused, query)
	left += paused.Total.Std()
	if paused.StillPaused {
		// The step waits as long again as it has waited, so a long pause needs few checks.
		left = max(left, 0) + elapsed
	}
	return left
}

func (s *stepRun) showRetrying(ctx workflow.Context, failure *plan.Failure) {
	s.report.State = plan.Retrying
	s.report.LastError = failure.Message
	if s.handler.isInOnFailure() {
		return
	}
	s.handler.retryCause = s.handler.run.cause(s.handler.Name, plan.WithoutIndexes(s.name()), failure)
	s.handler.run.publishFailures(ctx)
}

// giveUp returns the step's final error. The failure of the last attempt says more
// than a timeout that came after it, so that is preferred.
func (s *stepRun) giveUp(err error, lastFailure *plan.Failure) error {
	s.prepareKeyForRetry()
	if lastFailure != nil {
		return lastFailure
	}
	return err
}

// runActivity makes the first attempt inline if it can. Otherwise it schedules an
// activity, which may keep trying for the length of the window.
func (s *stepRun) runActivity(ctx workflow.Context, name string, task plan.Task, window time.Duration) (plan.Result, error) {
	if err := s.handler.regainTurn(ctx); err != nil {
		return plan.Result{}, err
	}
	if task.PriorAttempts == 0 && s.mayRunInline(ctx) {
		result, err := s.runInline(ctx, name, task)
		// A pending result means that the destination allowed no inline attempt, so nothing ran.
		if !result.Pending {
			return result, err
		}
	}
	if task.PriorAttempts == 0 && s.maySkipQueue() {
		eager := task
		eager.SkipsQueue = true
		result, err := s.runOnTaskQueue(ctx, name, eager, window)
		if !result.Pending {
			return result, err
		}
		s.handler.run.queuedCallsLeft = queuedCallsAfterRefusal
	}
	return s.runOnTaskQueue(ctx, name, task, window)
}

// maySkipQueue reports whether an item's first attempt can go on the workflow's own task queue. Temporal hands
// such an activity straight to the worker, which saves a transaction. An inline attempt would
// save more, but a slow one would hold up every other item.
func (s *stepRun) maySkipQueue() bool {
	r := s.handler.run
	if !r.isPart || !s.Inline {
		return false
	}
	r.queuedCallsLeft--
	return r.queuedCallsLeft < 0
}

func (s *stepRun) runOnTaskQueue(ctx workflow.Context, name string, task plan.Task, window time.Duration) (result plan.Result, err error) {
	r := s.handler.run
	policy := retryPolicy(s.Retry, task.PriorAttempts)
	if s.isSingleAttempt(name, task) {
		policy.MaximumAttempts = 1
	}
	queue := s.Queue
	if task.SkipsQueue {
		queue = workflow.GetInfo(ctx).TaskQueueName
	}
	r.scheduledSteps++
	s.report.ActivityID = fmt.Sprintf("%s#%d", s.title(), r.scheduledSteps)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID:             s.report.ActivityID,
		Summary:                s.title(),
		TaskQueue:              queue,
		ScheduleToCloseTimeout: window,
		StartToCloseTimeout:    s.Timeout.Std() + timeoutMargin,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            policy,
		// Waiting shows whether a canceled attempt had started, or had even succeeded.
		WaitForCancellation: r.planVersion >= 2,
	})
	result, err = executeScheduled[plan.Result](ctx, r, name, task)
	// An attempt outlasts a stop, so its outcome is known.
	if err != nil && ctx.Err() != nil && s.handler.stop.by == nil && (wasStarted(err) || r.planVersion < 2) {
		s.markMayHaveRun()
	}
	s.handler.hasUnsavedAttempt = false // Waiting ended the workflow task, which saved its results.
	return result, err
}

// isSingleAttempt reports whether the task's activity makes only one attempt. The first always
// does. Temporal would also count an older worker's refusal as an attempt, so where that could
// use up the step's attempts, each attempt is an activity of its own.
func (s *stepRun) isSingleAttempt(name string, task plan.Task) bool {
	mayBeRefused := task.ActivityName(name) != name
	hasFewAttempts := s.Retry.Attempts > 0 && s.Retry.Attempts <= maxSeparateAttempts
	return task.PriorAttempts == 0 || mayBeRefused && hasFewAttempts
}

// retryPolicy returns Temporal's policy for the attempts that the step has left.
func retryPolicy(retry plan.Retry, priorAttempts int) *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: retry.Pause(priorAttempts + 1),
		MaximumInterval: retry.MaxWait.Std(),
		MaximumAttempts: int32(max(retry.Attempts-priorAttempts, 0)), //nolint:gosec // the config limits attempts
	}
}

// isOutOfAttempts reports whether the step has used all its attempts. It also asks
// Temporal, which has counted the attempts that a crash kept from being reported.
func isOutOfAttempts(err error, policyAllowedRetries bool, retry plan.Retry, attempts int) bool {
	if retry.Attempts == 0 {
		return false
	}
	activityErr, ok := errors.AsType[*temporal.ActivityError](err)
	temporalGaveUp := ok && activityErr.RetryState() == enumspb.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED
	return attempts >= retry.Attempts || policyAllowedRetries && temporalGaveUp
}

// timedOutInQueue reports whether an activity ran out of time before any worker took it.
// A timeout that wraps an error came after a failed attempt.
func timedOutInQueue(err error) bool {
	activityErr, isActivityErr := errors.AsType[*temporal.ActivityError](err)
	timeout, isTimeout := errors.AsType[*temporal.TimeoutError](err)
	return isActivityErr && isTimeout && activityErr.StartedEventID() == 0 && timeout.Unwrap() == nil
}

// isPermanent reports whether trying again cannot help.
func isPermanent(err error) bool {
	applicationErr, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && applicationErr.NonRetryable() || temporal.IsCanceledError(err) || errors.Is(err, errHistoryFull)
}
