package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/glob"
)

// Wait is a workflow step that is waiting for an event about a resource.
//
// The waiting step calls [Store.Watch] and then [Store.Search]. The workflow of a
// new event calls [Store.Record] and then [Store.Waiters]. Each side commits its
// write before it reads, so however the calls interleave, at least one side sees
// the other and no event is missed.
type Wait struct {
	// Source and Resource identify the resource. Events about its parts also count.
	Source, Resource string
	// WorkflowID and Step identify the waiting step.
	WorkflowID, Step string
	// Types are the event types to wait for. They may contain the wildcard "*".
	Types []string
	// Start is when the wait began. It may be zero. See [Store.Search].
	Start time.Time
	// Deadline is when the wait times out. An event that was received later does not count.
	Deadline time.Time
	// ConditionID identifies the content of the wait's stored condition. [Store.Waiters] sets
	// it, and leaves it empty for a wait that has none.
	ConditionID string
}

// A wait's condition is kept in perch_bodies, and its id is the last item of the wait's types. No
// event's type has a tab, so a Perch that knows no conditions ignores that item, and can share the store.
const conditionPrefix = "\tif:"

// NoDeadline is the deadline of a wait that lasts until it is removed.
var NoDeadline = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// conditionKey takes the place of a digest in perch_bodies.
func (w Wait) conditionKey() string { return conditionKeyPrefix + w.Step }

const conditionKeyPrefix = "wait:"

func conditionID(condition []byte) string {
	sum := sha256.Sum256(condition)
	return fmt.Sprintf("%x", sum[:16])
}

// Watch registers a wait. If the step is already registered, Watch updates its
// types and deadline, so it is safe to repeat.
func (s *Store) Watch(ctx context.Context, w Wait) error { return s.WatchIf(ctx, w, nil) }

// WatchIf is like [Store.Watch], but it also keeps a condition, which [Store.Condition] returns.
// The store does not look inside it. A nil condition is not kept.
func (s *Store) WatchIf(ctx context.Context, w Wait, condition []byte) error {
	items := slices.Clone(w.Types)
	if condition != nil {
		items = append(items, conditionPrefix+conditionID(condition))
	}
	types, err := json.Marshal(items)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			INSERT INTO perch_waits (resource, source, workflow_id, step, types, deadline) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (resource, source, workflow_id, step) DO UPDATE SET types = $5, deadline = $6`,
			w.Resource, w.Source, w.WorkflowID, w.Step, string(types), timeArg(w.Deadline))
		if condition == nil && w.Deadline.Equal(NoDeadline) {
			// If the workflow never removes this wait, [Store.PruneBodies] finds it by this row.
			condition = []byte("{}")
		}
		if err != nil || condition == nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO perch_bodies (workflow_id, digest, checked_at, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (workflow_id, digest) DO UPDATE SET body = $4`,
			w.WorkflowID, w.conditionKey(), timeArg(time.Now()), s.keys.Encrypt(condition))
		return err
	})
}

// Condition returns the condition of a wait that [Store.Waiters] listed. It returns nil if
// the wait has none, or has ended or changed since.
func (s *Store) Condition(ctx context.Context, w Wait) (condition []byte, err error) {
	const query = `SELECT body FROM perch_bodies WHERE workflow_id = $1 AND digest = $2`
	if err := s.query(ctx, scanInto(&condition), query, w.WorkflowID, w.conditionKey()); err != nil || condition == nil {
		return nil, err
	}
	condition, err = s.keys.Decrypt(condition)
	if err != nil || conditionID(condition) != w.ConditionID {
		return nil, err
	}
	return condition, nil
}

// Unwatch removes a wait and its condition. It does nothing if the wait is not registered.
func (s *Store) Unwatch(ctx context.Context, w Wait) error {
	const (
		deleteWait      = `DELETE FROM perch_waits WHERE resource = $1 AND source = $2 AND workflow_id = $3 AND step = $4`
		deleteCondition = `DELETE FROM perch_bodies WHERE workflow_id = $1 AND digest = $2`
	)
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, deleteWait, w.Resource, w.Source, w.WorkflowID, w.Step); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, deleteCondition, w.WorkflowID, w.conditionKey())
		return err
	})
}

// Waiters lists the waits that an event may end. They match the event's type, are on its resource or
// on that resource's parent, and had not timed out when it was received. Their times are not filled in.
func (s *Store) Waiters(ctx context.Context, ev event.Event, parent string) (waits []Wait, err error) {
	const query = `
		SELECT resource, workflow_id, step, types FROM perch_waits
		WHERE resource IN ($1, $2) AND source = $3 AND (deadline < $4) IS NOT TRUE`
	scan := func(rows *sql.Rows) error {
		w := Wait{Source: ev.Source}
		var typesJSON []byte
		if err := rows.Scan(&w.Resource, &w.WorkflowID, &w.Step, &typesJSON); err != nil {
			return err
		}
		if err := json.Unmarshal(typesJSON, &w.Types); err != nil {
			return err
		}
		if last := len(w.Types) - 1; last >= 0 && strings.HasPrefix(w.Types[last], conditionPrefix) {
			w.ConditionID = strings.TrimPrefix(w.Types[last], conditionPrefix)
			w.Types = w.Types[:last]
		}
		if glob.MatchAny(w.Types, ev.Type) {
			waits = append(waits, w)
		}
		return nil
	}
	err = s.query(ctx, scan, query, ev.Resource, parent, ev.Source, timeArg(ev.ReceivedAt))
	return waits, err
}

// Search calls visit for each recorded event that matches the wait's resource and types, and that
// was received by its deadline. It stops when visit returns true.
//
// The order is that in which the wait would see them if nothing were ever late. First come the events
// that were received by its start, in order of event time, and then the others in order of receipt.
// If the start is zero, all are in order of event time.
func (s *Store) Search(ctx context.Context, w Wait, visit func(event.Event) (done bool)) error {
	return s.SearchAmong(ctx, w, nil, func(_ string, ev event.Event) bool { return visit(ev) })
}

// SearchAmong is like [Store.Search], but passes each event's workflow id to visit. If any
// workflow ids are given, it reads only the events that have them.
func (s *Store) SearchAmong(ctx context.Context, w Wait, eventIDs []string, visit func(id string, ev event.Event) (done bool)) error {
	where := whereResourceOrParts + ` AND (received_at > $3) IS NOT TRUE`
	const order = ` ORDER BY CASE WHEN received_at > $4 THEN received_at END NULLS FIRST, ` + eventTimeOrder
	args := []any{w.Resource, w.Source, timeArg(w.Deadline), timeArg(w.Start)}
	// The database can filter by exact types. Patterns are matched in scan.
	if !slices.ContainsFunc(w.Types, hasWildcard) {
		where += " AND type IN (" + appendArgs(&args, w.Types) + ")"
	}
	if len(eventIDs) > 0 {
		where += " AND event_id IN (" + appendArgs(&args, eventIDs) + ")"
	}
	scan := func(rows *sql.Rows) error {
		workflowID, ev, err := s.scanTimelineEvent(rows)
		if !glob.MatchAny(w.Types, ev.Type) {
			return ignoreMissingKey(err)
		}
		if err != nil {
			return err
		}
		if done := visit(workflowID, ev); done {
			return errStopScan
		}
		return nil
	}
	return s.query(ctx, scan, selectTimelineEvents+where+order, args...)
}

// AsRecorded returns an event as [Store.Search] gives it once it has been recorded.
func AsRecorded(ev event.Event) event.Event {
	return event.Event{
		ID:         text.Key(ev.ID),
		Source:     ev.Source,
		Type:       ev.Type,
		Resource:   ev.Resource,
		Time:       ev.Time.UTC().Truncate(time.Microsecond),
		ReceivedAt: ev.ReceivedAt.UTC().Truncate(time.Microsecond),
		Body:       ev.Body,
	}
}

func hasWildcard(pattern string) bool { return strings.Contains(pattern, "*") }

// Watched returns those of the resources' keys on which some step waits, in any source.
func (l *Log) Watched(ctx context.Context, keys []string) (map[string]bool, error) {
	var hasWaits bool
	if err := l.store.query(ctx, scanInto(&hasWaits), `SELECT true FROM perch_waits LIMIT 1`); !hasWaits {
		return nil, err
	}
	var found []string
	for chunk := range slices.Chunk(keys, idsPerStatement) {
		var args []any
		query := `SELECT DISTINCT resource FROM perch_waits WHERE resource IN (` + appendArgs(&args, chunk) + `)`
		if err := l.store.query(ctx, scanAll(&found), query, args...); err != nil {
			return nil, err
		}
	}
	watched := map[string]bool{}
	for _, key := range found {
		watched[key] = true
	}
	return watched, nil
}
