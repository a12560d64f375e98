package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/perch/perch/event"
)

// A handler may read its resource's status or timeline after a sleep that is longer than the retention period.
// So the resources of unfinished events are held, which keeps them and their parts from being pruned.
// A hold is a row of perch_waits that has no workflow and no types, and so never matches an event.

// holdLength is how long a hold lasts once it is no longer renewed.
const holdLength = 3 * pruneInterval

// unlessHeld is the condition that the resource in a table's row has no hold.
func unlessHeld(table string) string {
	return `AND NOT EXISTS (SELECT 1 FROM perch_waits
		WHERE resource = ` + table + `.resource AND source = ` + table + `.source AND workflow_id = '')`
}

// holdResources makes or renews the hold of each event that has been unfinished for half the retention period.
// It does not wait for the whole period, because the resource's earlier events count too.
func (p Pruner) holdResources(ctx context.Context, cutoff time.Time) error {
	var hasOldEvents bool
	const query = `SELECT true FROM perch_timeline WHERE received_at < $1 LIMIT 1`
	if err := p.Store.query(ctx, scanInto(&hasOldEvents), query, timeArg(cutoff)); !hasOldEvents || p.Unfinished == nil {
		return err
	}
	var events []event.Event
	for ev, err := range p.Unfinished(ctx, cutoff.Add(p.Retention/2)) {
		if err != nil {
			return err
		}
		if ev.Resource != "" {
			events = append(events, ev)
		}
	}
	for batch := range slices.Chunk(events, pruneBatchSize) {
		if err := p.Store.hold(ctx, batch, cutoff.Add(holdLength)); err != nil {
			return err
		}
	}
	return nil
}

// hold keeps the events' resources until the cutoff passes a time.
func (s *Store) hold(ctx context.Context, events []event.Event, until time.Time) error {
	const statement = `
		INSERT INTO perch_waits (resource, source, workflow_id, step, types, deadline)
		SELECT resource, source, '', '', '[]', $3 FROM perch_resources` + whereResourceOrParts + `
		ON CONFLICT (resource, source, workflow_id, step) DO UPDATE SET deadline = excluded.deadline`
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, ev := range events {
			if _, err := tx.ExecContext(ctx, statement, ev.Resource, ev.Source, timeArg(until)); err != nil {
				return err
			}
		}
		return nil
	})
}
