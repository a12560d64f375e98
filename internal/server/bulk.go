package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/perch/perch/internal/bulk"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/wake"
)

// bulkObstacle says why a node with these options cannot have a source with bulk. It returns nil if it can.
func (o *Options) bulkObstacle() error {
	switch {
	case o.Store == storeNone:
		return errors.New("bulk needs a store; start Perch with --store")
	case o.Store == storeSQLite && o.Role == roleReceiver:
		return errors.New("bulk needs a store that the workers share; start Perch with --store and a PostgreSQL URL")
	case o.Spool == spoolOff && o.Role != roleWorker:
		return errors.New("bulk needs the spool; start Perch with --spool on")
	}
	return nil
}

// newBulkRecorder returns nil if the node has no store. The recorder is first used once the node has a client.
func (n *Node) newBulkRecorder() spool.Bulk {
	if n.store == nil {
		return nil
	}
	log := store.LogOf(n.store)
	signal := func(ctx context.Context, workflowID string, signal plan.WakeSignal) (running bool, err error) {
		return wake.Signal(ctx, n.client, workflowID, signal)
	}
	remembers := func(ctx context.Context, workflowID string) (bool, error) {
		return n.workflowStarter().Remembers(ctx, workflowID)
	}
	return &bulk.Recorder{
		Config:      n.Config,
		Log:         log,
		Waker:       wake.New(n.store, signal),
		Older:       &bulk.OlderIDs{Log: log, Remembers: remembers, IsAlone: n.isAlone()},
		Ready:       n.checkCanStart,
		OnDuplicate: n.countDuplicate,
		OnRecorded: func() {
			if n.worker != nil {
				n.worker.CheckGroups()
			}
		},
	}
}

// isAlone reports whether no other node can share this one's Temporal and store.
func (n *Node) isAlone() bool { return n.opts.usesEmbedded() && n.opts.Store == storeSQLite }

// skipBackfillIfNew notes that the log lacks no older event, if the embedded Temporal is about to start for the first time.
func (n *Node) skipBackfillIfNew(ctx context.Context) error {
	if !n.isAlone() {
		return nil
	}
	if _, err := os.Stat(n.dataDir.File(datadir.Temporal)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	now := time.Now().UTC()
	return store.LogOf(n.store).SaveBackfill(ctx, store.Backfill{}, store.Backfill{BeganAt: now, CompleteUntil: now})
}
