package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/scheme"
)

// Record adds an event to its resource's timeline, unless it is there already,
// and returns the resource's state after that.
//
// Its cost does not grow with the timeline. For each status, a resource stores
// the latest event time at which that status was reported, and its current status
// is computed from those times. They are the same whatever order the events
// arrive in, and however often they are repeated.
func (s *Store) Record(ctx context.Context, ev event.Event, change scheme.Change) (Resource, error) {
	var row resourceRow
	err := s.transact(ctx, func(tx *sql.Tx) (err error) {
		if err := s.lockResource(ctx, tx, ev, change.Parent); err != nil {
			return err
		}
		row, err = s.recordInTimeline(ctx, tx, ev, change, s.keys.Encrypt(ev.Body))
		return err
	})
	if err != nil {
		return Resource{}, err
	}
	return s.stateAfter(ctx, ev, row)
}

// recordInTimeline is the work of [Store.Record]. The caller has locked the resource, and encrypted the body.
func (s *Store) recordInTimeline(ctx context.Context, tx *sql.Tx, ev event.Event, change scheme.Change, storedBody []byte) (resourceRow, error) {
	row, err := readResourceRow(ctx, tx, ev, change.Parent)
	if err != nil {
		return row, err
	}
	inserted, err := insertIntoTimeline(ctx, tx, ev, change, storedBody)
	// A repeated event changes nothing, unless its resource has been pruned and must be created again.
	if err != nil || !inserted && row.exists() {
		return row, err
	}
	if err := row.apply(ev, change); err != nil {
		return row, err
	}
	if err := row.save(ctx, tx, ev, change.Parent); err != nil {
		return row, err
	}
	return row, s.insertLookups(ctx, tx, ev, change.Lookups)
}

// stateAfter returns the state of the resource whose row has just been committed.
func (s *Store) stateAfter(ctx context.Context, ev event.Event, row resourceRow) (Resource, error) {
	if row.hasParts() {
		return s.Resource(ctx, ev.Source, ev.Resource)
	}
	return Resource{Key: ev.Resource, Source: ev.Source, Status: row.status, Version: row.version}, nil
}

// lockResource makes the writers of one resource take turns, until the transaction ends.
//
// It uses advisory locks because the resource may have no row yet. The lock on the
// parent is shared, so the parts of one parent do not wait for each other. SQLite
// needs no lock, because it has only one writer at a time.
func (s *Store) lockResource(ctx context.Context, tx *sql.Tx, ev event.Event, parent string) error {
	if !s.isPostgres {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		SELECT pg_advisory_xact_lock_shared(hashtextextended($1, 0)),
		       pg_advisory_xact_lock(hashtextextended($2, 0))`,
		ev.Source+" "+parent, ev.Source+" "+ev.Resource)
	return err
}

// insertIntoTimeline adds the event to the timeline. It reports false if the event was already there.
func insertIntoTimeline(ctx context.Context, tx *sql.Tx, ev event.Event, change scheme.Change, storedBody []byte) (bool, error) {
	// The stage orders events that have the same time. They are listed in
	// lifecycle order, followed by those whose status is not in the lifecycle.
	statuses := slices.Concat(change.Lifecycle...)
	stage := slices.Index(statuses, change.Status)
	if stage < 0 {
		stage = len(statuses)
	}
	result, err := tx.ExecContext(ctx, `
		INSERT INTO perch_timeline (
			resource, source, type, event_id, delivery_id,
			status, stage, occurred_at, received_at, body
		) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT DO NOTHING`,
		ev.Resource, ev.Source, ev.Type, ev.WorkflowID(), text.Key(ev.ID),
		change.Status, stage, timeArg(ev.Time), timeArg(ev.ReceivedAt), storedBody)
	if err != nil {
		return false, err
	}
	inserted, err := result.RowsAffected()
	return inserted > 0, err
}

// resourceRow is a stored resource, with the other versions that its next version must exceed.
// Each version is zero if there is no such row.
type resourceRow struct {
	status string
	// reported is a JSON object that maps each status to the latest event time at which it was reported.
	reported string
	version  int64

	parentVersion int64
	// partsVersion is the highest version among the resource's parts.
	partsVersion int64
	// prunedVersion is the highest version of any resource that has been pruned.
	prunedVersion int64
}

func (r *resourceRow) exists() bool   { return r.version != 0 }
func (r *resourceRow) hasParts() bool { return r.partsVersion > 0 }

// readResourceRow reads the event's resource. It also succeeds if the resource does not exist.
func readResourceRow(ctx context.Context, tx *sql.Tx, ev event.Event, parent string) (resourceRow, error) {
	// The query always returns one row, because perch_pruned always has exactly one.
	result := tx.QueryRowContext(ctx, `
		SELECT coalesce(own.status, ''), coalesce(own.reported, '{}'), coalesce(own.version, 0), pruned.version,
		       coalesce((SELECT version FROM perch_resources WHERE resource = $3 AND source = $2), 0),
		       coalesce((SELECT max(version) FROM perch_resources WHERE parent = $1 AND source = $2), 0)
		FROM perch_pruned AS pruned LEFT JOIN perch_resources AS own ON own.resource = $1 AND own.source = $2`,
		ev.Resource, ev.Source, parent)
	var r resourceRow
	err := result.Scan(&r.status, &r.reported, &r.version, &r.prunedVersion, &r.parentVersion, &r.partsVersion)
	return r, err
}

// apply updates the row in memory with the effect of an event.
//
// The new version also exceeds the versions of the parent and the parts. A user
// can then follow an email from scheduled to delivered with one version column,
// although some events are about the email and others about its recipients.
func (r *resourceRow) apply(ev event.Event, change scheme.Change) error {
	var reportedAt map[string]time.Time
	if err := json.Unmarshal([]byte(r.reported), &reportedAt); err != nil {
		return err
	}
	if change.Status != "" {
		if latest, seen := reportedAt[change.Status]; !seen || ev.Time.After(latest) {
			reportedAt[change.Status] = ev.Time
		}
	}
	encoded, err := json.Marshal(reportedAt)
	if err != nil {
		return err
	}
	r.reported = string(encoded)

	if status := change.Lifecycle.Status(reportedAt); status != "" {
		r.status = status
	}
	if !r.exists() {
		r.version = r.prunedVersion
	}
	r.version = max(r.version, r.parentVersion, r.partsVersion) + 1
	return nil
}

// save inserts or updates the row of the event's resource.
func (r *resourceRow) save(ctx context.Context, tx *sql.Tx, ev event.Event, parent string) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO perch_resources (resource, source, parent, status, version, reported, updated_at)
		VALUES ($1, $2, nullif($3, ''), $4, $5, $6, $7)
		ON CONFLICT (resource, source) DO UPDATE SET
		status = excluded.status, version = excluded.version, reported = excluded.reported, updated_at = excluded.updated_at`,
		ev.Resource, ev.Source, parent, r.status, r.version, r.reported, timeArg(time.Now()))
	return err
}
