// Package intake answers one question: has every event of these types that was acknowledged
// before a given time been recorded?
//
// An acknowledged event passes through up to three places, and always in this order:
//
//  1. The spool of the node that received it.
//  2. That node's [Tracker], from the start of its workflow.
//  3. Temporal's index, as a running workflow that has not been planned yet.
//
// It leaves a place only when it is in the next one, or has been recorded. So a [Checker] that
// looks at them in the same order cannot miss it. Nothing is written for each event, and
// accepting an event does not need the store.
//
// An event is recorded as the first part of its planning. One that has no resource is in no
// timeline, and counts as recorded once it has been planned. One that is recorded in bulk is
// recorded and planned before it leaves the spool.
package intake

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text/glob"
)

// assumedIndexDelay is the time that Temporal's index is given to list a workflow whose start
// no [Tracker] has seen, such as one that was started just before a restart.
const assumedIndexDelay = 5 * time.Second

// Query selects the events to ask about.
type Query struct {
	// Source is the events' source. Empty means any.
	Source string
	// Resource is what the events are about. Events about its parts also count. Empty means any, or none.
	Resource string
	// Types lists at least one type. They may contain the wildcard "*".
	Types []string
	// Before is the time by which the events were acknowledged.
	Before time.Time
	// SkipOtherNodes leaves out the events that other nodes still hold. A node that is
	// lost then delays nothing, but the answer may be too early.
	SkipOtherNodes bool
}

// pendingEvent is an event that may not be recorded yet.
type pendingEvent struct {
	id, source, resource, eventType string
	receivedAt                      time.Time
	// isStarting says that its workflow may not exist yet.
	isStarting bool
}

// selects reports whether the event has the query's source, resource and types.
func (q Query) selects(ev pendingEvent) bool {
	hasSource := q.Source == "" || ev.source == q.Source
	hasResource := q.Resource == "" || ev.resource == q.Resource || strings.HasPrefix(ev.resource, q.Resource+"/")
	return hasSource && hasResource && glob.MatchAny(q.Types, ev.eventType)
}

// Checker answers queries about the events of one task queue.
type Checker struct {
	// Spool is this process's. It is nil if there is none.
	Spool *spool.Spool
	// StartedUntil stands in for a spool of another kind, and returns the time up to which that has drained. It may be nil.
	StartedUntil func(context.Context) (time.Time, error)
	// Tracker is this process's. If it is nil, the index is assumed to be 5 seconds behind.
	Tracker   *Tracker
	Index     Index
	TaskQueue string
	Store     *store.Store
}

// Unrecorded returns "" if every event that the query selects has been recorded. A read of the
// store that begins afterwards sees them all. Otherwise it says, for an operator, what is missing.
// That is no failure, and the caller should ask again later.
func (c Checker) Unrecorded(ctx context.Context, q Query) (reason string, err error) {
	if !time.Now().After(q.Before) {
		return "earlier events may still arrive", nil
	}
	places := []func(context.Context, Query) (string, error){c.inSpool, c.inTracker, c.onOtherNodes, c.inIndex}
	for _, look := range places {
		if reason, err := look(ctx, q); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

// startedUntil returns the time up to which the selected events have left this process's spool.
func (c Checker) startedUntil(ctx context.Context, q Query) (time.Time, error) {
	switch {
	case c.Spool != nil:
		return c.Spool.Progress(q.Resource).UntilFor(q.Source, q.Types...), nil
	case c.StartedUntil != nil:
		return c.StartedUntil(ctx)
	}
	return time.Now(), nil
}

func (c Checker) inSpool(ctx context.Context, q Query) (reason string, err error) {
	until, err := c.startedUntil(ctx, q)
	if err != nil || until.After(q.Before) {
		return "", err
	}
	return "earlier events may still be in the spool", nil
}

func (c Checker) inTracker(ctx context.Context, q Query) (reason string, err error) {
	events, complete := c.Tracker.selectedBy(q)
	if !complete {
		return "earlier events may still be on their way into Temporal's index", nil
	}
	return c.firstUnrecorded(ctx, events)
}

// onOtherNodes reads what the nodes have reported about their spools and trackers.
func (c Checker) onOtherNodes(ctx context.Context, q Query) (reason string, err error) {
	if q.SkipOtherNodes {
		return "", nil
	}
	node, until, err := store.LogOf(c.Store).SlowestSpool(ctx, q.Source, q.Types)
	if err != nil || node == "" || until.After(q.Before) {
		return "", err
	}
	return "earlier events may still be in the spool, or on their way into Temporal, on the node " + node, nil
}

func (c Checker) inIndex(ctx context.Context, q Query) (reason string, err error) {
	// The listing gets only part of the caller's time, so that a busy index is not taken for a failure.
	listing := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		listing, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	for ev, err := range list(listing, c.Index, unplannedRuns(c.TaskQueue, q)) {
		_, rateLimited := errors.AsType[*serviceerror.ResourceExhausted](err)
		switch {
		case rateLimited || err != nil && listing.Err() != nil:
			return "Temporal is too busy to list earlier events", nil
		case err != nil:
			return "", fmt.Errorf("looking for earlier events: %w", err)
		case !q.selects(ev):
			continue
		}
		if reason, err := c.firstUnrecorded(ctx, []pendingEvent{ev}); reason != "" || err != nil {
			return reason, err
		}
	}
	return "", nil
}

// firstUnrecorded names the first of the events that is not in the store.
func (c Checker) firstUnrecorded(ctx context.Context, events []pendingEvent) (reason string, err error) {
	for _, ev := range events {
		recorded, err := c.Store.Has(ctx, ev.source, ev.resource, ev.eventType, ev.id)
		if err != nil {
			return "", err
		}
		if !recorded {
			return fmt.Sprintf("the earlier event %s is not yet recorded", ev.id), nil
		}
	}
	return "", nil
}
