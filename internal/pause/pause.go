// Package pause keeps in Temporal whether a destination is paused, so that every
// worker sees it and it outlives them all. A pause is a workflow that does
// nothing: starting it pauses, and ending it resumes. Neither needs a worker.
package pause

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/seal"
)

// maxRemembered is how many pauses each one hands on to the next, in its memo.
const maxRemembered = 100

// Span is one pause. Until is zero while it lasts.
type Span struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until,omitzero"`
}

// History is a destination's latest pauses, oldest first.
type History []Span

// Since is when the present pause began, or zero if there is none.
func (h History) Since() time.Time {
	if len(h) == 0 || !h[len(h)-1].Until.IsZero() {
		return time.Time{}
	}
	return h[len(h)-1].From
}

// Total is the time spent paused between two moments.
func (h History) Total(from, until time.Time) (total time.Duration) {
	for _, span := range h {
		if span.From.Before(from) {
			span.From = from
		}
		if span.Until.IsZero() || span.Until.After(until) {
			span.Until = until
		}
		total += max(span.Until.Sub(span.From), 0)
	}
	return total
}

// Queue is the task queue of a destination.
func Queue(taskQueue, destination string) string { return taskQueue + "/" + destination }

func workflowID(queue string) string { return "perch:pause:" + queue }

// Read gives the pauses of the destination that has this queue.
func Read(ctx context.Context, c client.Client, queue string) (h History, err error) {
	described, err := c.DescribeWorkflowExecution(seal.InTheClear(ctx), workflowID(queue), "")
	if _, never := errors.AsType[*serviceerror.NotFound](err); never || err != nil {
		return nil, ignoreNotFound(err)
	}
	run := described.GetWorkflowExecutionInfo()
	_ = converter.GetDefaultDataConverter().FromPayload(run.GetMemo().GetFields()["earlier"], &h) // the latest is what matters
	latest := Span{From: run.GetStartTime().AsTime()}
	if run.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		latest.Until = run.GetCloseTime().AsTime()
	}
	return append(h, latest), nil
}

// Set pauses or resumes a destination. Doing so twice changes nothing.
func Set(ctx context.Context, c client.Client, taskQueue, destination string, paused bool) error {
	queue := Queue(taskQueue, destination)
	if !paused {
		return ignoreNotFound(c.TerminateWorkflow(ctx, workflowID(queue), "", "resumed"))
	}
	earlier, err := Read(ctx, c, queue)
	if err != nil || !earlier.Since().IsZero() {
		return err
	}
	_, err = c.ExecuteWorkflow(seal.InTheClear(ctx), client.StartWorkflowOptions{
		ID: workflowID(queue), TaskQueue: taskQueue, Memo: map[string]any{"earlier": earlier[max(len(earlier)-maxRemembered, 0):]},
	}, plan.WorkflowPause)
	return err
}

func ignoreNotFound(err error) error {
	if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
		return nil
	}
	return err
}
