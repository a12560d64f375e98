package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/store"
)

// All the nodes of a task queue must use the same store, and must hold the encryption
// keys that its data needs. This file checks both against the cluster metadata in Temporal.

const (
	// storeCheckInterval is how soon a node notices that the others have moved to another store.
	storeCheckInterval = 10 * time.Second
	storeCheckTimeout  = 5 * time.Second
)

func (n *Node) clusterMetadata() cluster.Metadata {
	return cluster.Metadata{Client: n.client, Namespace: n.info.Namespace, TaskQueue: n.opts.TaskQueue}
}

// checkClusterKeys must succeed before this node writes anything to Temporal.
func (n *Node) checkClusterKeys(ctx context.Context, namespaceRetention time.Duration) error {
	if err := n.clusterMetadata().Forget(ctx, n.opts.Forget); err != nil {
		return classifyClusterError(err)
	}
	// An event may wait for an operator for one retention period, and then be kept for another.
	dataLifetime := n.opts.Retention + max(n.opts.Retention, namespaceRetention)
	return classifyClusterError(n.clusterMetadata().UseKeys(ctx, n.keys, dataLifetime))
}

// checkClusterStore must succeed before this node takes work. A receiver may do without a store.
func (n *Node) checkClusterStore(ctx context.Context) (err error) {
	if n.store == nil && n.worker == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeCheckTimeout)
	defer cancel()
	storeID := cluster.NoStore
	if n.store != nil {
		if storeID, err = n.store.ID(ctx); err != nil {
			return classifyClusterError(err)
		}
	}
	return classifyClusterError(n.clusterMetadata().UseStore(ctx, storeID))
}

// classifyClusterError treats an error as an outage, unless waiting cannot fix it.
func classifyClusterError(err error) error {
	if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied {
		return fmt.Errorf("this Perch may not start workflows; check TEMPORAL_API_KEY: %w", err)
	}
	_, mismatch := errors.AsType[cluster.MismatchError](err)
	if err == nil || mismatch || errors.Is(err, store.ErrTooNew) {
		return err
	}
	return unavailableError{err}
}

// keepCheckingClusterStore stops the node if the others move to another store.
func (n *Node) keepCheckingClusterStore(ctx context.Context) {
	for idle.For(ctx, storeCheckInterval) {
		if !n.connected.Load() {
			continue
		}
		if mismatch, ok := errors.AsType[cluster.MismatchError](n.checkClusterStore(ctx)); ok {
			n.fail(mismatch)
		}
	}
}
