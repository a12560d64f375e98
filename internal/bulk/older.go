package bulk

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/internal/store"
)

// noticeTime is how long every worker is given to notice that the log has bulk events. From then on, it logs each event that it plans.
const noticeTime = 10 * time.Second

// OlderIDs finds the events that have a workflow and no row in the log, so that the bulk drain does
// not take their ids. An older Perch has left those, or a worker that went on while the store was down.
//
// It asks Temporal about each id, until the log's backfill has caught up with all such events.
type OlderIDs struct {
	Log *store.Log
	// Remembers reports whether Temporal has a workflow with this id.
	Remembers func(ctx context.Context, workflowID string) (bool, error)
	// IsAlone says that this process has the only worker, and that its store is never down.
	IsAlone bool

	firstUse    sync.Once
	firstUsedAt time.Time
	allLogged   atomic.Bool
}

func (o *OlderIDs) areAllLogged(ctx context.Context) (bool, error) {
	if o.allLogged.Load() {
		return true, nil
	}
	o.firstUse.Do(func() { o.firstUsedAt = time.Now() })
	backfill, err := o.Log.Backfill(ctx)
	if err != nil || backfill.CompleteUntil.IsZero() {
		return false, err
	}
	lastUnlogged := o.firstUsedAt.Add(noticeTime)
	if o.IsAlone {
		lastUnlogged = backfill.BeganAt
	}
	o.allLogged.Store(!backfill.CompleteUntil.Before(lastUnlogged))
	return o.allLogged.Load(), nil
}

// split sets apart the events whose ids are older.
func (o *OlderIDs) split(ctx context.Context, events []store.BulkEvent) (others, older []store.BulkEvent, err error) {
	if allLogged, err := o.areAllLogged(ctx); allLogged || err != nil {
		return events, nil, err
	}
	hasWorkflow := make([]bool, len(events))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxCallsAtOnce)
	for i, e := range events {
		calls.Go(func() (err error) {
			hasWorkflow[i], err = o.Remembers(ctx, e.Event.WorkflowID())
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, nil, err
	}
	for i, e := range events {
		if hasWorkflow[i] {
			older = append(older, e)
		} else {
			others = append(others, e)
		}
	}
	return others, older, nil
}
