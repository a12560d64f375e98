package server

import (
	"context"
	"slices"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/receiver"
)

// openSpool opens the spool. It also opens one that is switched off, if its file exists,
// because the events that an earlier process acknowledged must still be started.
func (n *Node) openSpool(ctx context.Context) (err error) {
	if !n.files.Watches(datadir.Spool) {
		return nil
	}
	n.spool, err = n.openOrSalvageSpool(ctx, spool.Options{
		Next:        unlessErased{log: store.LogOf(n.store), next: temporalStarter{n}},
		MaxBytes:    n.opts.SpoolSize,
		Keys:        n.keys,
		Logger:      n.log,
		Bulk:        n.newBulkRecorder(),
		OnDuplicate: n.countDuplicate,
	})
	if err != nil {
		return err
	}
	n.closeOnStop(n.closeSpool)
	return n.checkSpoolKeys(ctx)
}

// closeSpool says whether any event stays behind, because whoever stops a node may be about to remove its disk.
func (n *Node) closeSpool() error {
	if left := n.spool.Stats(); left.Depth+left.DeadLettered > 0 {
		n.log.Warn("the spool still holds events, so keep this data folder", "waiting", left.Depth, "dead_lettered", left.DeadLettered)
	} else if n.hasServed {
		n.log.Info("the spool is empty")
	}
	return n.spool.Close()
}

func (n *Node) countDuplicate(ev event.Event) {
	n.monitor.RecordIntake(receiver.Outcome{Source: ev.Source, Result: receiver.Duplicate})
}

// checkSpoolKeys fails if a spooled event needs an encryption key that the node lacks.
func (n *Node) checkSpoolKeys(ctx context.Context) error {
	needed, err := n.spool.KeysInUse(ctx)
	if err != nil {
		return err
	}
	for _, fingerprint := range needed {
		if err := n.keys.Require(fingerprint); err != nil && !slices.Contains(n.opts.Forget, fingerprint) {
			return cluster.MissingKeyError(fingerprint, err)
		}
	}
	return nil
}

func (n *Node) startDrainingSpool(context.Context) error {
	if n.spool != nil {
		n.runInBackground(n.spool.Drain)
	}
	return nil
}
