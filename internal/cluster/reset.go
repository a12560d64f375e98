package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/plan"
)

// A workflow that has stopped is resumed by a reset, which starts a new run under the same
// workflow id, and so with the same idempotency keys. The new run copies the old history up to
// one workflow task, and does that task again. Steps that had succeeded after that point are
// not repeated, because the new run asks [FindEarlierResult] before it runs a step.

// resetReason tells Perch's resets from those of a person, who may want steps to be repeated.
// It is recorded in history, so it must never change.
const resetReason = "perch events retry"

// Reset says how to resume one run.
type Reset struct {
	// Unconfirmed names, as "handler/step", the steps that may have taken effect at a destination
	// that forgets idempotency keys. The new run would attempt them again.
	Unconfirmed []string

	run *workflowpb.WorkflowExecutionInfo
	// point is the id of the first history entry that the new run does not copy.
	point int64
}

// PlanReset reads a run's history, and chooses the latest point from which it can go on.
// A nil dataConverter means the SDK's default.
func PlanReset(
	ctx context.Context, c client.Client, dataConverter converter.DataConverter, run *workflowpb.WorkflowExecutionInfo,
) (Reset, error) {
	outline := newOutline(orDefault(dataConverter))
	for entry, err := range historyOf(ctx, c, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId()) {
		if err != nil {
			return Reset{}, err
		}
		outline.add(entry)
	}
	if len(outline.points) == 0 {
		return Reset{}, errors.New("the workflow has no task to go back to")
	}
	point := outline.resetPoint(run.GetStatus())
	return Reset{Unconfirmed: outline.unconfirmedSteps(point), run: run, point: point}, nil
}

// Apply starts the new run. It ends the old run, if that is still open.
func (r Reset) Apply(ctx context.Context, c client.Client, namespace string) error {
	_, err := c.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace:                 namespace,
		WorkflowExecution:         r.run.GetExecution(),
		WorkflowTaskFinishEventId: r.point,
		Reason:                    resetReason,
		RequestId:                 uuid.NewString(),
	})
	return err
}

// outline holds what a reset needs to know about a history. Its numbers are ids of history entries.
type outline struct {
	converter converter.DataConverter
	// points are the entries that ended a workflow task, or that ended the run while one was due.
	points      []int64
	taskPending bool
	// lostWhenClosed holds the entries that began something which has not ended, and which does not outlast the
	// run. That is a child workflow, which is canceled, or a wait or a step that relies on a place in a key's queue.
	lostWhenClosed map[int64]bool
	// expiringCalls holds the activities of steps whose idempotency keys expire, by the entry
	// that scheduled them. It leaves out the steps that have succeeded.
	expiringCalls map[int64]*expiringCall
}

type expiringCall struct {
	step string
	// endedAt is zero while the activity is open.
	endedAt int64
}

func newOutline(dataConverter converter.DataConverter) *outline {
	return &outline{converter: dataConverter, lostWhenClosed: map[int64]bool{}, expiringCalls: map[int64]*expiringCall{}}
}

func (o *outline) add(entry *historypb.HistoryEvent) {
	id := entry.GetEventId()
	switch entry.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED:
		o.taskPending = true
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED,
		enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED,
		enumspb.EVENT_TYPE_WORKFLOW_TASK_TIMED_OUT,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		if o.taskPending {
			o.points = append(o.points, id)
		}
		o.taskPending = false
	case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
		o.lostWhenClosed[id] = true
	case enumspb.EVENT_TYPE_TIMER_STARTED:
		var summary string
		_ = o.converter.FromPayload(entry.GetUserMetadata().GetSummary(), &summary) // A timer need not have one.
		if strings.HasSuffix(summary, plan.TurnTimerSuffix) {
			o.lostWhenClosed[id] = true
		}
	case enumspb.EVENT_TYPE_TIMER_FIRED, enumspb.EVENT_TYPE_TIMER_CANCELED:
		delete(o.lostWhenClosed, entry.GetTimerFiredEventAttributes().GetStartedEventId())
		delete(o.lostWhenClosed, entry.GetTimerCanceledEventAttributes().GetStartedEventId())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		o.addActivity(entry)
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		delete(o.lostWhenClosed, entry.GetActivityTaskCompletedEventAttributes().GetScheduledEventId())
		if done := o.expiringCalls[entry.GetActivityTaskCompletedEventAttributes().GetScheduledEventId()]; done != nil {
			maps.DeleteFunc(o.expiringCalls, func(_ int64, call *expiringCall) bool { return call.step == done.step })
		}
	default:
		delete(o.lostWhenClosed, endedChild(entry))
		delete(o.lostWhenClosed, failedActivity(entry))
		if call := o.expiringCalls[failedActivity(entry)]; call != nil {
			call.endedAt = id
		}
	}
}

// addActivity notes an attempt at a step, if its handler holds a key or its idempotency key expires.
func (o *outline) addActivity(scheduled *historypb.HistoryEvent) {
	var task plan.Task
	// The input of some activities is not a task. Those leave it empty, whether or not this fails.
	_ = o.converter.FromPayloads(scheduled.GetActivityTaskScheduledEventAttributes().GetInput(), &task)
	if task.Key != "" && task.HoldsKey {
		o.lostWhenClosed[scheduled.GetEventId()] = true
	}
	if task.Key != "" && task.Step.IdempotencyTTL != 0 {
		o.expiringCalls[scheduled.GetEventId()] = &expiringCall{step: task.Handler + "/" + task.Step.ID}
	}
}

// resetPoint chooses among the points, of which there must be at least one.
func (o *outline) resetPoint(status enumspb.WorkflowExecutionStatus) int64 {
	if status == enumspb.WORKFLOW_EXECUTION_STATUS_FAILED {
		return o.points[0] // A run that failed by itself is resumed only if it had no plan, so no step has run.
	}
	points := o.points
	if status != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING && len(o.lostWhenClosed) > 0 {
		// A new run cannot go on with what was lost, so it has to begin that again.
		firstLost := slices.Min(slices.Collect(maps.Keys(o.lostWhenClosed)))
		earlier, _ := slices.BinarySearch(points, firstLost)
		points = points[:earlier]
	}
	return points[len(points)-1]
}

// unconfirmedSteps returns the steps with an attempt whose outcome a run that starts at the point would not know.
func (o *outline) unconfirmedSteps(point int64) []string {
	var steps []string
	for _, call := range o.expiringCalls {
		if call.endedAt == 0 || call.endedAt >= point {
			steps = append(steps, call.step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}

// endedChild returns the entry that asked for the child whose end this entry records, or zero.
func endedChild(entry *historypb.HistoryEvent) int64 {
	return max(
		entry.GetStartChildWorkflowExecutionFailedEventAttributes().GetInitiatedEventId(),
		entry.GetChildWorkflowExecutionCompletedEventAttributes().GetInitiatedEventId(),
		entry.GetChildWorkflowExecutionFailedEventAttributes().GetInitiatedEventId(),
		entry.GetChildWorkflowExecutionCanceledEventAttributes().GetInitiatedEventId(),
		entry.GetChildWorkflowExecutionTimedOutEventAttributes().GetInitiatedEventId(),
		entry.GetChildWorkflowExecutionTerminatedEventAttributes().GetInitiatedEventId(),
	)
}

// failedActivity returns the entry that scheduled the activity whose failure this entry records, or zero.
func failedActivity(entry *historypb.HistoryEvent) int64 {
	return max(
		entry.GetActivityTaskFailedEventAttributes().GetScheduledEventId(),
		entry.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId(),
		entry.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(),
	)
}

// resumedRun returns the run that Perch reset, if this entry records such a reset.
func resumedRun(entry *historypb.HistoryEvent) string {
	failed := entry.GetWorkflowTaskFailedEventAttributes()
	isReset := failed.GetCause() == enumspb.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW
	if !isReset || !strings.Contains(failed.GetFailure().GetMessage(), resetReason) {
		return ""
	}
	return failed.GetBaseRunId()
}
