package server

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/receiver"
)

// This file runs the background work of the event log.

const (
	// backfillInterval is the time between two passes of the backfill.
	backfillInterval = time.Minute
	// logUpkeepInterval is how often recipients are packed, and interrupted erasures are looked for.
	logUpkeepInterval = 5 * time.Second
	// logWarningInterval limits the warnings about work that keeps failing.
	logWarningInterval = 10 * time.Minute
)

// startFollowingLog reads the erased ids, and whether there are bulk events, before any event is accepted. It keeps both up to date.
// While the store is down, an erased event may be accepted. It runs no handler, and is removed again.
func (n *Node) startFollowingLog(ctx context.Context) error {
	log := store.LogOf(n.store)
	if log == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ops.ErasedRefreshInterval)
	defer cancel()
	refresh := func(ctx context.Context) {
		_ = log.RefreshErased(ctx)
		_ = log.RefreshBulk(ctx)
	}
	refresh(ctx)
	n.runInBackground(func(ctx context.Context) {
		for idle.For(ctx, ops.ErasedRefreshInterval) {
			refresh(ctx)
		}
	})
	return nil
}

// unlessErased is a [receiver.Starter] that takes an erased event for a duplicate, and so stores nothing of it.
type unlessErased struct {
	log  *store.Log
	next receiver.Starter
}

func (s unlessErased) Start(ctx context.Context, ev event.Event) error {
	if s.log.IsErased(ev.WorkflowID()) {
		return event.ErrDuplicate
	}
	return s.next.Start(ctx, ev)
}

// startLogUpkeep starts the work that any one worker could do for all nodes.
func (n *Node) startLogUpkeep(service *ops.Service) {
	if n.store == nil || n.worker == nil {
		return
	}
	n.repeat("add older events to the event log", func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		passEnded, err := service.Backfill(ctx)
		if passEnded {
			return backfillInterval, err
		}
		return time.Since(began), err // It works half of the time, so that new events come first.
	})
	n.repeat("finish an erasure", func(ctx context.Context) (time.Duration, error) {
		return logUpkeepInterval, service.FinishErasures(ctx)
	})
	n.repeat("update the delivery report", func(ctx context.Context) (time.Duration, error) {
		return logUpkeepInterval, store.LogOf(n.store).PackRecipients(ctx)
	})
}

// repeat does work in the background while the node is connected. The work says how long to rest after it.
func (n *Node) repeat(what string, work func(context.Context) (rest time.Duration, err error)) {
	n.runInBackground(func(ctx context.Context) {
		warnings := rate.Sometimes{Interval: logWarningInterval}
		for rest := time.Duration(0); idle.For(ctx, rest); {
			if !n.connected.Load() {
				rest = confirmInterval
				continue
			}
			var err error
			if rest, err = work(ctx); err != nil && ctx.Err() == nil {
				rest = logUpkeepInterval
				warnings.Do(func() { n.log.Warn("could not "+what, "error", err) })
			}
		}
	})
}
