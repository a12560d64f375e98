package workflows

import (
	"encoding/json"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// runChild runs the user's own workflow, which may be on any task queue.
func (s *stepRun) runChild(ctx workflow.Context, input json.RawMessage) error {
	if recalled, err := s.recall(ctx); recalled || err != nil {
		return err
	}
	options := workflow.ChildWorkflowOptions{
		WorkflowID:         plan.ChildID(eventWorkflowID(ctx), s.handler.Name, s.name()),
		TaskQueue:          s.Workflow.TaskQueue,
		StaticSummary:      markdownCode(s.title()),
		WorkflowRunTimeout: s.Timeout.Std(),
		ParentClosePolicy:  enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	}
	if s.Retry != (plan.Retry{}) {
		options.RetryPolicy = retryPolicy(s.Retry, 0)
		options.WorkflowExecutionTimeout = s.Retry.Within.Std()
	}
	s.report.Attempts++

	r := s.handler.run
	op := operation{kind: scheduledWork, inputBytes: len(input), maxResultBytes: smallResultBytes + plan.MaxOutputBytes}
	if err := r.budget.admit(ctx, op); err != nil {
		return err
	}
	r.dropLargeBody()
	var result converter.RawValue
	child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), s.Workflow.Name, plan.Body(input))
	err := child.Get(ctx, &result)
	r.budget.release(ctx, op, 0)
	s.handler.hasUnsavedAttempt = false
	if err != nil {
		return err
	}
	s.output = s.task().ChildOutput(result)
	return nil
}
