package activities

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/plan"
)

// recall returns the result that a step had before its workflow was reset, or a pending result.
func (a *Activities) recall(ctx context.Context, task plan.Task, _ converter.RawValue) (plan.Result, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	result, err := cluster.FindEarlierResult(ctx, a.currentRun(ctx), task)
	return result, a.internalError(ctx, task.Event, err)
}

// currentRun returns the run that the activity belongs to.
func (a *Activities) currentRun(ctx context.Context) cluster.Run {
	run := activity.GetInfo(ctx).WorkflowExecution
	return cluster.Run{Client: activity.GetClient(ctx), DataConverter: a.opts.DataConverter, WorkflowID: run.ID, RunID: run.RunID}
}
