package intake

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/plan"
)

// pageSize is how many workflows one request lists, or asks about.
const pageSize = 200

const isRunning = "ExecutionStatus = 'Running'"

// Index is the part of a Temporal client that finds workflows.
type Index interface {
	visibility.Lister
	CountWorkflow(context.Context, *workflowservice.CountWorkflowExecutionsRequest) (*workflowservice.CountWorkflowExecutionsResponse, error)
	DescribeWorkflowExecution(ctx context.Context, workflowID, runID string) (*workflowservice.DescribeWorkflowExecutionResponse, error)
}

// unplannedRuns returns the visibility query for the workflows that may still record a selected event.
func unplannedRuns(taskQueue string, q Query) string {
	conditions := []string{
		"TaskQueue = " + visibility.Quote(taskQueue),
		"WorkflowType = " + visibility.Quote(plan.WorkflowEvent),
		isRunning,
		"PerchState = 'running'",
		// A workflow has handlers only once it has recorded its event.
		"PerchHandlers IS NULL",
		"PerchReceivedAt <= " + visibility.Quote(q.Before.UTC().Format(time.RFC3339Nano)),
	}
	if q.Source != "" {
		conditions = append(conditions, "PerchSource = "+visibility.Quote(q.Source))
	}
	hasWildcard := slices.ContainsFunc(q.Types, func(pattern string) bool { return strings.Contains(pattern, "*") })
	if !hasWildcard {
		conditions = append(conditions, visibility.OneOf("PerchType", q.Types))
	}
	if q.Resource != "" {
		conditions = append(conditions, visibility.AboutResource(q.Resource))
	}
	return strings.Join(conditions, " AND ")
}

// list yields the events of all the workflows that a visibility query finds. An error ends the sequence.
func list(ctx context.Context, index Index, query string) iter.Seq2[pendingEvent, error] {
	return func(yield func(pendingEvent, error) bool) {
		for run, err := range visibility.List(ctx, index, query, pageSize) {
			ev := pendingEvent{
				id:         run.GetExecution().GetWorkflowId(),
				source:     visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrSource),
				resource:   visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrResource),
				eventType:  visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrType),
				receivedAt: visibility.Attribute[time.Time](run.GetSearchAttributes(), plan.AttrReceivedAt),
			}
			if !yield(ev, err) {
				return
			}
		}
	}
}
