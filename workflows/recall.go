package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// recall keeps a step with a side effect from running twice when a workflow is resumed. A retry
// of a workflow that has stopped resets it, and that discards the end of its history. If the step
// had succeeded there, recall takes over its result and reports true.
// A later round of a group recalls nothing, because it would find the results of the first.
func (s *stepRun) recall(ctx workflow.Context) (recalled bool, err error) {
	if s.handler.run.round() > 0 || !isAfterReset(ctx, fmt.Sprintf("recall %s#%d", s.title(), s.report.Attempts)) {
		return false, nil
	}
	result, err := runInternal[plan.Result](ctx, s.handler.run, s.title()+": recall", plan.ActivityRecall, s.task())
	if err != nil || result.Pending {
		return false, err
	}
	s.report.Attempts += result.Attempts
	s.output = result.Output
	return true, nil
}

// isAfterReset reports whether the workflow has been reset, and is past the history that the reset copied.
// That history was recorded by a run that had not been reset. A version for each use of this function, which needs
// a name of its own, tells it from what comes after the reset.
func isAfterReset(ctx workflow.Context, name string) bool {
	info := workflow.GetInfo(ctx)
	wasReset := info.OriginalRunID != "" && info.OriginalRunID != info.WorkflowExecution.RunID
	return wasReset && workflow.GetVersion(ctx, name, workflow.DefaultVersion, 1) != workflow.DefaultVersion
}
