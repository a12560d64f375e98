package ops

import (
	"context"
	"errors"
	"strings"

	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/plan"
)

// resume retries an event whose workflow is stranded, by resetting that workflow.
func (s *Service) resume(ctx context.Context, run *workflowpb.WorkflowExecutionInfo, req ActionRequest) error {
	if isHistoryFull(run) {
		return errHistoryFull
	}
	reset, err := cluster.PlanReset(ctx, s.Starter.Client, s.DataConverter, run)
	if err != nil {
		return err
	}
	if len(reset.Unconfirmed) > 0 && !req.Force {
		return conflictf("%s may have taken effect before the workflow stopped, and the destination forgets "+
			"idempotency keys; check there, then retry with --force", strings.Join(reset.Unconfirmed, " and "))
	}
	if req.DryRun {
		return nil
	}
	err = s.replaceRun(ctx, run, func() error { return reset.Apply(ctx, s.Starter.Client, s.Namespace) })
	if err != nil {
		return err
	}
	// An event that came while the workflow was closed woke nothing. If this fails, a wait still finds it at its deadline.
	id := run.GetExecution().GetWorkflowId()
	_ = s.Starter.Client.SignalWorkflow(ctx, id, "", plan.SignalWake, plan.WakeSignal{})
	if !strings.HasPrefix(failureSummary(run), string(plan.Failed)) {
		return nil
	}

	// A handler had failed before the workflow stopped, and the new run shows it as failed again.
	// A retry signal counts only after that, and a query is answered only after that.
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if _, err := s.Starter.Client.QueryWorkflow(ctx, id, "", plan.QueryReport); err == nil {
		// If this fails, the event stays listed as failed, and can be retried like any other.
		_ = s.Starter.Client.SignalWorkflow(ctx, id, "", plan.SignalRetry, plan.RetrySignal{Force: req.Force})
	}
	return nil
}

// abandon cancels an event whose workflow is stranded.
func (s *Service) abandon(ctx context.Context, run *workflowpb.WorkflowExecutionInfo) error {
	return s.replaceRun(ctx, run, func() error { return cluster.Abandon(ctx, s.Starter.Client, s.Namespace, run) })
}

// terminateStuckChildren lets a canceled event end. Its workflow waits for each child
// to cancel itself, which a stuck child cannot do.
func (s *Service) terminateStuckChildren(ctx context.Context, described *workflowservice.DescribeWorkflowExecutionResponse) error {
	parentID := described.GetWorkflowExecutionInfo().GetExecution().GetWorkflowId()
	for _, stuck := range s.stuckChildren(ctx, described) {
		handler, step, _ := strings.Cut(stuck.label, "/")
		err := s.Starter.Client.TerminateWorkflow(ctx, plan.ChildID(parentID, handler, step), "", "perch events cancel")
		if _, hasEnded := errors.AsType[*serviceerror.NotFound](err); err != nil && !hasEnded {
			return err
		}
	}
	return nil
}

// replaceRun calls replace, which gives an event a new run, unless another request has just done so.
// Temporal does not check that, and would end the other request's run.
func (s *Service) replaceRun(ctx context.Context, run *workflowpb.WorkflowExecutionInfo, replace func() error) error {
	s.replaceMu.Lock()
	defer s.replaceMu.Unlock()
	current, err := s.describe(ctx, run.GetExecution().GetWorkflowId())
	if err != nil {
		return err
	}
	if current.GetWorkflowExecutionInfo().GetExecution().GetRunId() != run.GetExecution().GetRunId() {
		return conflictf("the event has just been retried or canceled")
	}
	defer s.stranded.expire()
	return replace()
}
