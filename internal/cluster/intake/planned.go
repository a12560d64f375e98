package intake

import (
	"context"
	"errors"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

// Flow control asks the same question for many keys at once, so it wants the latest time for which the
// answer is yes. It also needs more than the record: an event joins its queues and groups when it is planned.

const (
	// storingMargin covers the time between an event's receipt and its arrival in the spool or the tracker.
	storingMargin = 50 * time.Millisecond
	// maxDescribed limits the workflows that one answer asks Temporal about, one by one.
	maxDescribed = 10
	// maxNarrowings limits the listings of one answer, if there are too many unplanned workflows to list.
	maxNarrowings = 4
)

// Progress says how far planning has come.
type Progress struct {
	// Until is a time such that every event that was acknowledged by then has been planned. It may be zero.
	Until time.Time
	// Reason says, for an operator, why it is not later. It is empty if nothing is behind.
	Reason string
}

// limit moves the time back to just before another.
func (p *Progress) limit(at time.Time, reason string) {
	if !at.After(p.Until) {
		*p = Progress{Until: at.Add(-time.Nanosecond), Reason: reason}
	}
}

// Planned says how far the events that the query selects have been planned. The query's
// time is the earliest that is of any use. Below it, the answer may be earlier than the truth.
func (c Checker) Planned(ctx context.Context, q Query) (Progress, error) {
	wanted := q.Before
	progress := Progress{Until: time.Now().Add(-storingMargin)}
	started, err := c.startedUntil(ctx, q)
	if err != nil {
		return Progress{}, err
	}
	progress.limit(started, "earlier events are still in the spool")
	if c.Tracker == nil {
		progress.limit(time.Now().Add(-assumedIndexDelay), "")
	}
	q.Before = progress.Until
	tracked, complete := c.Tracker.selectedBy(q)
	if !complete {
		return Progress{Reason: "earlier events may still be on their way into Temporal's index"}, nil
	}
	if err := c.limitToUnplanned(ctx, &progress, tracked); err != nil {
		return Progress{}, err
	}
	node, until, err := store.LogOf(c.Store).SlowestSpool(ctx, q.Source, q.Types)
	if err != nil {
		return Progress{}, err
	}
	if node != "" {
		progress.limit(until, "earlier events may still be in the spool, or on their way into Temporal, on the node "+node)
	}
	return c.limitToListed(ctx, q, progress, wanted)
}

// limitToListed limits the progress to the oldest unplanned workflow in the index. The index cannot sort
// by the time of receipt, so if it has too many of them, an earlier time is tried.
func (c Checker) limitToListed(ctx context.Context, q Query, progress Progress, wanted time.Time) (Progress, error) {
	const reason = "earlier events are still waiting for a worker"
	for range maxNarrowings {
		if progress.Until.Before(wanted) {
			return Progress{Reason: progress.Reason}, nil
		}
		q.Before = progress.Until
		listed, isComplete, err := c.listSelected(ctx, q)
		if err != nil {
			return Progress{}, err
		}
		if isComplete {
			err := c.limitToUnplanned(ctx, &progress, listed)
			return progress, err
		}
		progress = Progress{Until: wanted.Add(progress.Until.Sub(wanted) / 8), Reason: reason}
	}
	return Progress{Reason: reason}, nil
}

// listSelected returns the workflows that the index lists as unplanned, unless there are too many.
func (c Checker) listSelected(ctx context.Context, q Query) (events []pendingEvent, isComplete bool, err error) {
	for ev, err := range list(ctx, c.Index, unplannedRuns(c.TaskQueue, q)) {
		if err != nil || len(events) == pageSize-1 {
			return nil, false, err
		}
		if q.selects(ev) {
			events = append(events, ev)
		}
	}
	return events, true, nil
}

// limitToUnplanned limits the progress to the oldest of the events that has not been planned. Both the tracker
// and the index may be out of date, so the workflows of the first few are asked.
func (c Checker) limitToUnplanned(ctx context.Context, progress *Progress, events []pendingEvent) error {
	slices.SortFunc(events, func(a, b pendingEvent) int { return a.receivedAt.Compare(b.receivedAt) })
	for i, ev := range events {
		isPlanned := false
		if i < maxDescribed && !ev.isStarting {
			var err error
			if isPlanned, err = c.isPlanned(ctx, ev.id); err != nil {
				return err
			}
		}
		if !isPlanned {
			progress.limit(ev.receivedAt, "the earlier event "+ev.id+" is not yet planned")
			return nil
		}
		c.Tracker.Forget(ev.id)
	}
	return nil
}

// isPlanned reports whether a workflow that was started has its handlers, or will never get any.
func (c Checker) isPlanned(ctx context.Context, workflowID string) (bool, error) {
	described, err := c.Index.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, deleted := errors.AsType[*serviceerror.NotFound](err); deleted {
		return true, nil
	}
	run := described.GetWorkflowExecutionInfo()
	hasHandlers := run.GetSearchAttributes().GetIndexedFields()[plan.AttrHandlers.GetName()] != nil
	return hasHandlers || run.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, err
}
