package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/text/timetext"
)

const (
	// pruneBatchSize is how many rows one statement deletes. It keeps each delete
	// short, so that recording an event never waits long.
	pruneBatchSize = 500
	pruneInterval  = 10 * time.Minute
	// minClaimRetention is how long a claim is kept even if the retention is
	// shorter. Claims also stop Mailgun's tokens from being reused, so they must
	// last longer than those tokens are valid.
	minClaimRetention = 24 * time.Hour
)

// KeepPruned runs [Store.Prune] and [Store.PruneBodies] at once and then every 10
// minutes, to delete data older than retention. It logs any failure, and returns
// only when ctx ends.
func (s *Store) KeepPruned(
	ctx context.Context, retention time.Duration, workflowExists WorkflowExists, log *slog.Logger,
) {
	Pruner{Store: s, Retention: retention, WorkflowExists: workflowExists, Logger: log}.Run(ctx)
}

// Pruner deletes the data that is older than the retention period, unless unfinished work needs it.
type Pruner struct {
	Store          *Store
	Retention      time.Duration
	WorkflowExists WorkflowExists
	// Unfinished yields the events that were received before a time and are still being handled. It may be nil.
	Unfinished func(ctx context.Context, before time.Time) iter.Seq2[event.Event, error]
	Logger     *slog.Logger
}

// Run prunes at once and then every 10 minutes, until ctx ends.
func (p Pruner) Run(ctx context.Context) {
	for {
		if err := p.prune(ctx, time.Now().Add(-p.Retention)); err != nil && ctx.Err() == nil {
			p.Logger.Warn("could not prune the store", "error", err)
		}
		if !idle.For(ctx, pruneInterval) {
			return
		}
	}
}

// prune prunes the bodies and the tables, even if one of the two fails. It returns the first error.
func (p Pruner) prune(ctx context.Context, cutoff time.Time) error {
	bodiesErr := p.Store.PruneBodies(ctx, cutoff, p.WorkflowExists)
	if err := p.holdResources(ctx, cutoff); err != nil {
		return cmp.Or(bodiesErr, err) // It is not known which resources must stay.
	}
	return cmp.Or(bodiesErr, p.Store.Prune(ctx, cutoff))
}

// nextCheck returns the cutoff at which to ask again whether a workflow still exists. Most do when they are first
// asked about, because Temporal counts from their end, and deletes late. So the delay is a small part of the retention.
func nextCheck(cutoff time.Time) time.Time {
	retention := time.Since(cutoff)
	return cutoff.Add(min(max(retention/30, time.Minute), timetext.Day))
}

// Prune deletes what is older than the cutoff: events and lookup values by when they were received,
// resources by their last change, claims by when they were made, waits by their deadline, spools by their
// last report, idle keys, and the rows of the [Log]. It always keeps the claims of the last 24 hours, and
// the resources that a [Pruner] holds. For large bodies and groups, see [Store.PruneBodies].
func (s *Store) Prune(ctx context.Context, cutoff time.Time) error {
	for _, table := range s.prunableTables(cutoff) {
		if err := table.prune(ctx); err != nil {
			return err
		}
	}
	if err := s.flow.prune(ctx, cutoff); err != nil {
		return err
	}
	return s.log.prune(ctx, cutoff)
}

// prunableTable describes how to delete the old rows of one table.
type prunableTable struct {
	name string
	// primaryKey lists the key's columns, separated by commas.
	primaryKey string
	// A row is deleted if its timeColumn is before cutoff, and if it meets any further condition.
	timeColumn string
	condition  string
	cutoff     time.Time
	// execDelete runs the DELETE statement, and returns the number of rows deleted.
	execDelete func(ctx context.Context, statement string, args ...any) (int64, error)
}

func (s *Store) prunableTables(cutoff time.Time) []prunableTable {
	claimCutoff := time.Now().Add(-minClaimRetention)
	if cutoff.Before(claimCutoff) {
		claimCutoff = cutoff
	}
	return []prunableTable{
		// The waits go first, so that a hold which has ended no longer counts.
		{"perch_waits", "resource, source, workflow_id, step", "deadline", "", cutoff, s.exec},
		{"perch_timeline", "resource, source, type, event_id", "received_at", unlessHeld("perch_timeline"), cutoff, s.exec},
		{"perch_resources", "resource, source", "updated_at", unlessHeld("perch_resources"), cutoff, s.deleteResources},
		{"perch_lookups", "value, resource, source", "received_at", "", cutoff, s.exec},
		{"perch_once", "handler, value", "claimed_at", "", claimCutoff, s.exec},
		{"perch_spools", "name", "reported_at", "", cutoff, s.exec},
	}
}

// prune deletes the table's old rows, one batch at a time.
func (t prunableTable) prune(ctx context.Context) error {
	// The time is tested twice, because a row may be updated after the subquery has selected it.
	statement := fmt.Sprintf(
		`DELETE FROM %[1]s WHERE %[3]s < $1 AND (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE %[3]s < $1 %[5]s LIMIT %[4]d)`,
		t.name, t.primaryKey, t.timeColumn, pruneBatchSize, t.condition)
	for {
		deleted, err := t.execDelete(ctx, statement, timeArg(t.cutoff))
		if err != nil || deleted < pruneBatchSize {
			return err
		}
	}
}

const raisePrunedVersion = `UPDATE perch_pruned SET version = $1 WHERE version < $1`

// deleteResources runs a DELETE on perch_resources, and records the highest
// version that it deletes. If a deleted resource gets a new event, its version
// then continues above that one, and does not start again from 1.
func (s *Store) deleteResources(ctx context.Context, statement string, args ...any) (deleted int64, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		var versions []int64
		if err := queryOn(ctx, tx, scanAll(&versions), statement+` RETURNING version`, args...); err != nil || len(versions) == 0 {
			return err
		}
		deleted = int64(len(versions))
		_, err := tx.ExecContext(ctx, raisePrunedVersion, slices.Max(versions))
		return err
	})
	return deleted, err
}
