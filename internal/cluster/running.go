package cluster

import (
	"context"
	"iter"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/plan"
)

// OpenWorkflows yields the id of each of Perch's workflows that started before a time and is still running.
func OpenWorkflows(ctx context.Context, c client.Client, taskQueue string, before time.Time) iter.Seq2[string, error] {
	query := "ExecutionStatus = 'Running' AND WorkflowType STARTS_WITH 'perch.' AND StartTime < " +
		visibility.Quote(before.UTC().Format(time.RFC3339Nano))
	return func(yield func(string, error) bool) {
		for run, err := range listRunningOn(ctx, c, taskQueue, query) {
			if !yield(run.GetExecution().GetWorkflowId(), err) {
				return
			}
		}
	}
}

// UnfinishedEvents yields the source and the resource of each event that was received before a time, and whose workflow is running.
func UnfinishedEvents(ctx context.Context, c client.Client, taskQueue string, before time.Time) iter.Seq2[event.Event, error] {
	query := "ExecutionStatus = 'Running' AND PerchReceivedAt < " + visibility.Quote(before.UTC().Format(time.RFC3339Nano))
	return func(yield func(event.Event, error) bool) {
		for run, err := range listRunningOn(ctx, c, taskQueue, query) {
			ev := event.Event{
				Source:   visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrSource),
				Resource: visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrResource),
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}

// listRunningOn is like [listRunning], but only for one task queue.
// The task queue is left out of the query, so that the database uses its index of running workflows.
func listRunningOn(ctx context.Context, c client.Client, taskQueue, query string) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		for run, err := range listRunning(ctx, c, query) {
			if (err != nil || run.GetTaskQueue() == taskQueue) && !yield(run, err) {
				return
			}
		}
	}
}

// listRunning yields the running workflows that match a query. It ends after an error.
func listRunning(ctx context.Context, c client.Client, query string) iter.Seq2[*workflowpb.WorkflowExecutionInfo, error] {
	return func(yield func(*workflowpb.WorkflowExecutionInfo, error) bool) {
		for run, err := range visibility.List(ctx, c, query, 1000) {
			isRunning := run.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
			if (err != nil || isRunning) && !yield(run, err) {
				return
			}
		}
	}
}
