package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// Every activity and timer of an event's workflow is started in this file, so that none escapes the run's
// budget. The exceptions are the timers with which the budget itself waits, and those of a loop's part.

// heartbeatTimeout is how soon Temporal notices that a worker has died.
const heartbeatTimeout = 8 * time.Second

// activityInput is the first argument of each of Perch's activities. The second is the event's body.
type activityInput interface {
	plan.Request | plan.Task | plan.PauseQuery | plan.WakeRequest | plan.StopCheck | plan.BlockRequest | plan.PartRequest | plan.TurnRequest
}

// executeLocal runs an activity inside the workflow task, with the options that ctx has.
func executeLocal[Result any, Input activityInput](ctx workflow.Context, r *run, name string, input Input) (result Result, err error) {
	op := operation{kind: localActivity, maxResultBytes: maxResultBytes(name, input)}
	if err := r.budget.admit(ctx, op); err != nil {
		return result, err
	}
	err = workflow.ExecuteLocalActivity(ctx, name, input, r.body).Get(ctx, &result)
	resultBytes := smallResultBytes
	if err == nil {
		resultBytes = encodedSize(result)
	}
	r.budget.release(ctx, op, resultBytes)
	return result, err
}

// executeScheduled runs an activity on a task queue, with the options that ctx has.
func executeScheduled[Result any, Input activityInput](ctx workflow.Context, r *run, name string, input Input) (result Result, err error) {
	op := operation{kind: scheduledWork, maxResultBytes: maxResultBytes(name, input)}
	if task, ok := any(input).(plan.Task); ok {
		name = task.ActivityName(name)
	}
	body := r.bodyForScheduledActivity()
	op.inputBytes = encodedSize(input) + len(body.Payload().GetData())
	if err := r.budget.admit(ctx, op); err != nil {
		return result, err
	}
	r.dropLargeBody()
	err = workflow.ExecuteActivity(ctx, name, input, body).Get(ctx, &result)
	r.budget.release(ctx, op, 0)
	return result, err
}

// maxResultBytes returns the size of the largest result that an activity can have.
func maxResultBytes[Input activityInput](name string, input Input) int {
	task, isTask := any(input).(plan.Task)
	switch {
	case name == plan.ActivityPlan, name == plan.ActivityLoadBlock, name == plan.ActivityRecallPart:
		return plan.MaxPayloadBytes
	case name == plan.ActivityEvaluate && (task.Step.Workflow != nil || task.Step.RejectsMembers()):
		return smallResultBytes + plan.MaxOutputBytes
	case name == plan.ActivityEvaluate && task.Step.ForEach != nil:
		return plan.MaxPayloadBytes
	case name != plan.ActivityEvaluate && isTask:
		return smallResultBytes + max(task.OutputBudget, 0)
	}
	return smallResultBytes
}

// endTask ends the current workflow task, which saves its results, and returns in the next one.
//
// It schedules an activity and cancels it at once. Temporal then hands the worker a new task in its
// answer, with one transaction and no queue. A timer or a real activity would take three transactions.
func (r *run) endTask(ctx workflow.Context, summary string) error {
	op := operation{kind: scheduledWork}
	if err := r.budget.admit(ctx, op); err != nil {
		return err
	}
	defer r.budget.release(ctx, op, 0)
	ctx, cancel := workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:                summary,
		ScheduleToCloseTimeout: time.Minute,
		WaitForCancellation:    true,
	})
	canceled := workflow.ExecuteActivity(ctx, plan.ActivitySave)
	cancel()
	_ = canceled.Get(ctx, nil) // Any outcome comes in a later task.
	return nil
}

// sleep waits for a time.
func (r *run) sleep(ctx workflow.Context, d time.Duration, summary string) error {
	op := operation{kind: timer}
	if err := r.budget.admit(ctx, op); err != nil {
		return err
	}
	defer r.budget.release(ctx, op, 0)
	r.dropLargeBody()
	return workflow.NewTimerWithOptions(ctx, d, workflow.TimerOptions{Summary: summary}).Get(ctx, nil)
}

// await waits for the condition, and reports whether it came true in time. It fails only
// if the budget does not admit its timer.
func (r *run) await(ctx workflow.Context, timeout time.Duration, summary string, condition func() bool) (bool, error) {
	op := operation{kind: timer}
	if err := r.budget.admit(ctx, op); err != nil {
		return false, err
	}
	defer r.budget.release(ctx, op, 0)
	r.dropLargeBody()
	return awaitWithTimeout(ctx, timeout, summary, condition), nil
}

// awaitWithTimeout is [run.await] without asking the budget.
func awaitWithTimeout(ctx workflow.Context, timeout time.Duration, summary string, condition func() bool) bool {
	ctx, stopTimer := workflow.WithCancel(ctx)
	defer stopTimer()
	expired := workflow.NewTimerWithOptions(ctx, timeout, workflow.TimerOptions{Summary: summary})
	err := workflow.Await(ctx, func() bool { return condition() || expired.IsReady() })
	return err == nil && condition()
}

// isFromOlderWorker reports whether a worker refused an activity because it does not know
// its name. That happens during an upgrade, and means that no attempt was made.
func isFromOlderWorker(err error) bool {
	applicationErr, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && applicationErr.Type() == activityNotRegistered
}

// activityNotRegistered is the type of the SDK's error for an unknown activity.
const activityNotRegistered = "ActivityNotRegisteredError"
