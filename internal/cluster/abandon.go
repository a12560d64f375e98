package cluster

import (
	"context"
	"time"

	"github.com/google/uuid"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/plan"
)

// never is a start delay that does not end.
const never = 50 * 365 * 24 * time.Hour

// Abandon records that an event is canceled, although its workflow has closed or cannot run.
//
// Such a workflow cannot be told to cancel itself, and a reset might run a step before the cancel
// arrived. So Abandon replaces the run with a placeholder, which has the same id and input, and
// the state "canceled". It terminates the placeholder before any worker has seen it. If it
// fails half way, call it again.
func Abandon(ctx context.Context, c client.Client, namespace string, run *workflowpb.WorkflowExecutionInfo) error {
	// The input is copied as it is stored, so this works even if its encryption key is lost.
	ctx = encryption.WithoutEncryption(ctx)
	placeholderID := run.GetExecution().GetRunId()
	if !IsPlaceholder(run) {
		var err error
		if placeholderID, err = startPlaceholder(ctx, c, namespace, run); err != nil {
			return err
		}
	}
	return c.TerminateWorkflow(ctx, run.GetExecution().GetWorkflowId(), placeholderID, "perch events cancel")
}

// IsPlaceholder reports whether [Abandon] started the run.
func IsPlaceholder(run *workflowpb.WorkflowExecutionInfo) bool {
	saysCanceled := visibility.Attribute[plan.State](run.GetSearchAttributes(), plan.AttrState) == plan.Canceled
	return saysCanceled && run.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED
}

func startPlaceholder(
	ctx context.Context, c client.Client, namespace string, run *workflowpb.WorkflowExecutionInfo,
) (runID string, err error) {
	first, err := firstEntry(ctx, c, run.GetExecution())
	if err != nil {
		return "", err
	}
	attributes, err := canceledAttributes(run)
	if err != nil {
		return "", err
	}
	started, err := c.WorkflowService().StartWorkflowExecution(ctx, &workflowservice.StartWorkflowExecutionRequest{
		Namespace:          namespace,
		WorkflowId:         run.GetExecution().GetWorkflowId(),
		WorkflowType:       run.GetType(),
		TaskQueue:          &taskqueue.TaskQueue{Name: run.GetTaskQueue()},
		Input:              first.GetWorkflowExecutionStartedEventAttributes().GetInput(),
		UserMetadata:       first.GetUserMetadata(),
		SearchAttributes:   attributes,
		WorkflowStartDelay: durationpb.New(never),
		RequestId:          uuid.NewString(),
		// An event that has been handled in the meantime stays done.
		WorkflowIdReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
		WorkflowIdConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	})
	return started.GetRunId(), err
}

// canceledAttributes returns Perch's search attributes of the run, as they would be after a cancel.
func canceledAttributes(run *workflowpb.WorkflowExecutionInfo) (*commonpb.SearchAttributes, error) {
	fields := map[string]*commonpb.Payload{}
	for _, key := range plan.Attributes {
		if value := run.GetSearchAttributes().GetIndexedFields()[key.GetName()]; value != nil {
			fields[key.GetName()] = value
		}
	}
	delete(fields, plan.AttrFailureSummary.GetName())
	canceled, err := converter.GetDefaultDataConverter().ToPayload(plan.Canceled)
	fields[plan.AttrState.GetName()] = canceled
	return &commonpb.SearchAttributes{IndexedFields: fields}, err
}
