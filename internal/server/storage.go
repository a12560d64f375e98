package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/store"
)

// storeStartTimeout is how long the start waits for the store's migrations.
const storeStartTimeout = 5 * time.Second

// openDataDir creates and locks the data folder, unless that has been done.
func (n *Node) openDataDir() error {
	if n.dataDir != nil {
		return nil
	}
	dir, err := datadir.Open(n.opts.DataDir)
	if err != nil {
		return err
	}
	n.dataDir = dir
	n.info.DataDir = dir.Path
	n.closeOnStop(n.closeDataDir)
	return nil
}

// openStore opens and migrates the store. A PostgreSQL that is down is no error:
// events are accepted, and wait for it.
func (n *Node) openStore(ctx context.Context) (err error) {
	address := n.opts.Store
	switch address {
	case storeNone:
		return nil
	case storeSQLite:
		address = "sqlite:" + n.dataDir.File(datadir.Store)
	}
	if n.store, err = store.OpenEncrypted(address, n.keys); err != nil {
		return configErrorf("--store: %w", err)
	}
	n.closeOnStop(n.store.Close)

	ctx, cancel := context.WithTimeout(ctx, storeStartTimeout)
	defer cancel()
	err = n.store.Migrate(ctx)
	if err == nil || errors.Is(err, store.ErrTooNew) || n.opts.Store == storeSQLite {
		return err
	}
	n.log.Warn("the store is not available; events are accepted, and wait for it", "error", err)
	return nil
}

func (n *Node) startPruningStore(context.Context) error {
	if n.store != nil {
		n.runInBackground(func(ctx context.Context) {
			store.Pruner{
				Store:          n.store,
				Retention:      n.opts.Retention,
				WorkflowExists: n.workflowStarter().Remembers,
				Unfinished: func(ctx context.Context, before time.Time) iter.Seq2[event.Event, error] {
					return cluster.UnfinishedEvents(ctx, n.client, n.opts.TaskQueue, before)
				},
				Logger: n.log,
			}.Run(ctx)
		})
	}
	return nil
}

// closeDataDir unlocks the data folder. After an erasure, it first writes the databases anew.
func (n *Node) closeDataDir() error {
	// Another node may have erased an event that passed through this one's spool.
	if n.hasServed && !n.opts.usesEmbedded() && n.store != nil && store.LogOf(n.store).HasErased() {
		_ = n.dataDir.VacuumInUse(context.Background()) // A spool that is too large for this is tried again at the next stop.
	}
	// A start that has failed changes nothing.
	if n.dataDir.NeedsVacuum() && n.hasServed {
		n.log.Info("writing the databases anew, to remove the bytes of erased events")
		if err := n.dataDir.Vacuum(context.Background()); err != nil {
			return errors.Join(fmt.Errorf("the bytes of erased events are still in the databases: %w", err), n.dataDir.Close())
		}
	}
	return n.dataDir.Close()
}
