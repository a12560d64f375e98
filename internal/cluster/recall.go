package cluster

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/plan"
)

// FindEarlierResult returns the result with which a step succeeded in one of the runs that this
// run resumes (see [Reset]). The result is pending if there is none.
func FindEarlierResult(ctx context.Context, run Run, task plan.Task) (plan.Result, error) {
	search := resultSearch{converter: orDefault(run.DataConverter), step: task.Title()}
	isResumed := false
	for entry, err := range run.historyWithEarlierRuns(ctx) {
		if err != nil {
			return plan.Result{}, err
		}
		if entry.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED {
			search.scheduled = nil
		}
		isResumed = isResumed || resumedRun(entry) != ""
		if result, found := search.resultIn(entry); found {
			return result, nil
		}
	}
	if !isResumed || task.Step.Workflow == nil {
		return plan.Result{Pending: true}, nil
	}
	var returned converter.RawValue
	child, err := run.findChild(ctx, plan.ChildID(run.WorkflowID, task.Handler, task.Step.ID), &returned)
	if err != nil || !child.hasCompleted {
		return plan.Result{Pending: true}, err
	}
	return plan.Result{Output: task.ChildOutput(returned), Attempts: 1}, nil
}

// historyWithEarlierRuns yields the history of a run, and then those of the runs that it resumes, as far as Temporal still has them.
func (r Run) historyWithEarlierRuns(ctx context.Context) iter.Seq2[*historypb.HistoryEvent, error] {
	return func(yield func(*historypb.HistoryEvent, error) bool) {
		runs := []string{r.RunID}
		for i := 0; i < len(runs); i++ {
			for entry, err := range historyOf(ctx, r.Client, r.WorkflowID, runs[i]) {
				if _, expired := errors.AsType[*serviceerror.NotFound](err); expired {
					break
				}
				if earlier := resumedRun(entry); earlier != "" && !slices.Contains(runs, earlier) {
					runs = append(runs, earlier)
				}
				if !yield(entry, err) {
					return
				}
			}
		}
	}
}

// resultSearch looks through a history for the success of one step.
type resultSearch struct {
	converter converter.DataConverter
	// step is "handler/step", which is the summary of each of the step's attempts.
	step string
	// scheduled holds the ids of the entries that scheduled an attempt.
	scheduled []int64
}

func (s *resultSearch) resultIn(entry *historypb.HistoryEvent) (result plan.Result, found bool) {
	var encoded *commonpb.Payloads
	completed := entry.GetActivityTaskCompletedEventAttributes()
	switch {
	case slices.Contains(s.scheduled, completed.GetScheduledEventId()):
		encoded = completed.GetResult()
	case !s.isAboutStep(entry):
	case entry.GetEventType() == enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		s.scheduled = append(s.scheduled, entry.GetEventId())
	default:
		// The SDK records an inline attempt as a marker, which has a result unless the attempt failed.
		encoded = entry.GetMarkerRecordedEventAttributes().GetDetails()["result"]
	}
	if encoded == nil || s.converter.FromPayloads(encoded, &result) != nil {
		return plan.Result{}, false
	}
	return result, !result.Pending
}

func (s *resultSearch) isAboutStep(entry *historypb.HistoryEvent) bool {
	encoded := entry.GetUserMetadata().GetSummary()
	var summary string
	if encoded == nil || s.converter.FromPayload(encoded, &summary) != nil {
		return false
	}
	return strings.Trim(summary, "`") == s.step // Some summaries are written as Markdown code.
}

// Run is a run of a workflow that may have been reset. A nil DataConverter means the SDK's default.
type Run struct {
	Client            client.Client
	DataConverter     converter.DataConverter
	WorkflowID, RunID string
}

// earlierChild is what is known about a child workflow that an earlier run may have started.
type earlierChild struct {
	// startedAt is zero if no run has started it.
	startedAt               time.Time
	isRunning, hasCompleted bool
}

// findChild describes a child, and decodes its result if it has completed. It asks the child
// first, because that may have completed after its parent had closed.
func (r Run) findChild(ctx context.Context, childID string, result any) (earlierChild, error) {
	described, err := r.Client.DescribeWorkflowExecution(ctx, childID, "")
	if _, isUnknown := errors.AsType[*serviceerror.NotFound](err); isUnknown {
		return r.findForgottenChild(ctx, childID, result)
	}
	info := described.GetWorkflowExecutionInfo()
	child := earlierChild{
		startedAt:    info.GetStartTime().AsTime(),
		isRunning:    info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		hasCompleted: info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED,
	}
	if child.hasCompleted {
		err = r.Client.GetWorkflow(ctx, childID, info.GetExecution().GetRunId()).Get(ctx, result)
	}
	return child, err
}

// findForgottenChild reads the parent's histories, because Temporal forgets a child one retention period after it has closed.
func (r Run) findForgottenChild(ctx context.Context, childID string, result any) (child earlierChild, err error) {
	for entry, err := range r.historyWithEarlierRuns(ctx) {
		if err != nil {
			return child, err
		}
		if entry.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution().GetWorkflowId() == childID {
			child.startedAt = entry.GetEventTime().AsTime()
		}
		if completed := entry.GetChildWorkflowExecutionCompletedEventAttributes(); completed.GetWorkflowExecution().GetWorkflowId() == childID {
			child.hasCompleted = true
			return child, orDefault(r.DataConverter).FromPayloads(completed.GetResult(), result)
		}
	}
	return child, nil
}

// FindPartResult returns the result of a part of a loop that an earlier run started, or nil if none did.
// It fails while the part is still running.
func FindPartResult(ctx context.Context, parent Run, partID string) (*plan.LoopResult, error) {
	var result plan.LoopResult
	switch part, err := parent.findChild(ctx, partID, &result); {
	case err != nil:
		return nil, err
	case part.isRunning:
		return nil, errors.New("items from before the retry are still ending")
	case part.startedAt.IsZero():
		return nil, nil
	case !part.hasCompleted:
		result.UnconfirmedSince = part.startedAt
	}
	return &result, nil
}
