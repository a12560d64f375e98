package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"
)

const (
	// pruneBatch keeps each delete short, so that recording never waits long.
	pruneBatch    = 500
	pruneInterval = 10 * time.Minute
	// leastClaim outlasts a token from Mailgun, whatever the retention.
	leastClaim = 24 * time.Hour
)

// KeepPruned prunes rows older than retention until ctx ends.
func (s *Store) KeepPruned(ctx context.Context, retention time.Duration, remembers Remembers, log *slog.Logger) {
	for {
		cutoff := time.Now().Add(-retention)
		if err := cmp.Or(s.Prune(ctx, cutoff), s.PruneBodies(ctx, cutoff, remembers)); err != nil && ctx.Err() == nil {
			log.Warn("could not prune the store", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pruneInterval):
		}
	}
}

// Prune deletes events received, resources last changed, values claimed and
// waits ended before the cutoff. It spares the last day's claims.
func (s *Store) Prune(ctx context.Context, cutoff time.Time) error {
	for _, table := range []struct{ name, key, age string }{
		{"perch_timeline", "resource, source, type, event_id", "received_at"},
		{"perch_resources", "resource, source", "updated_at"},
		{"perch_lookups", "value, resource, source", "received_at"},
		{"perch_once", "handler, value", "claimed_at"},
		{"perch_waits", "resource, source, workflow_id, step", "deadline"},
		{"perch_spools", "name", "reported_at"},
	} {
		before := cutoff
		if spared := time.Now().Add(-leastClaim); table.name == "perch_once" && spared.Before(cutoff) {
			before = spared
		}
		// The age is tested twice, in case the row changes in between.
		query := fmt.Sprintf(`DELETE FROM %[1]s WHERE %[3]s < $1 AND (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE %[3]s < $1 LIMIT %[4]d)`,
			table.name, table.key, table.age, pruneBatch)
		for deleted := int64(pruneBatch); deleted == pruneBatch; {
			var err error
			if table.name == "perch_resources" {
				deleted, err = s.pruneResources(ctx, query, before)
			} else {
				deleted, err = s.exec(ctx, query, stamp(before))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pruneResources remembers the highest version that it deletes, so that a
// resource which comes back does not start again from 1.
func (s *Store) pruneResources(ctx context.Context, query string, cutoff time.Time) (deleted int64, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, query+` RETURNING version`, stamp(cutoff))
		if err != nil {
			return err
		}
		defer rows.Close()
		var highest, version int64
		for ; rows.Next(); deleted++ {
			if err := rows.Scan(&version); err != nil {
				return err
			}
			highest = max(highest, version)
		}
		if err := rows.Err(); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE perch_pruned SET version = $1 WHERE version < $1`, highest)
		return err
	})
	return deleted, err
}
