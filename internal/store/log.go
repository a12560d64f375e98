package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// Log is the event log. It has a row for each event from every source, the attempts at
// each step, the recipients that the delivery report counts, and the ids that were erased.
// Temporal stays the truth about the state of a run.
//
// It is a type of its own because [Store] is a part of the public API, and this is not.
type Log struct {
	store    *Store
	attempts attemptQueue
	erased   erasedSet
	// hasBulk is set once the log is known to have had an event that was recorded in bulk.
	hasBulk atomic.Bool
	// recordingBulk lets only one of this process's batches wait for the database.
	recordingBulk sync.Mutex
	// addedAt is when an event that has a workflow was last added, in Unix milliseconds.
	addedAt atomic.Int64
}

// LogOf returns a store's event log, or nil for a nil store.
func LogOf(s *Store) *Log {
	if s == nil {
		return nil
	}
	return s.log
}

// IsRemote reports whether the log is in a database server, which other nodes may share and which may be down.
func (l *Log) IsRemote() bool { return l.store.isPostgres }

// NewEvent is an event to add to the log.
type NewEvent struct {
	Event  event.Event
	Change scheme.Change
	// BodyDigest is set if [Store.PutBody] has stored the body. The log then keeps no copy.
	BodyDigest string
}

// These are the results of adding an event whose id has been erased, or belongs to an event that has no workflow.
var (
	ErrErased = errors.New("an event with this id was erased")
	ErrInBulk = errors.New("another delivery of this event was recorded in bulk")
)

// IsRefusal reports whether an error says that an event's id is taken, so that no handler may run for it.
func IsRefusal(err error) bool { return errors.Is(err, ErrErased) || errors.Is(err, ErrInBulk) }

// Record adds an event to the log and, if it has a resource, does what [Store.Record] does, in one transaction.
func (l *Log) Record(ctx context.Context, added NewEvent) (Resource, error) {
	if added.Event.Resource == "" {
		return Resource{}, l.Add(ctx, added)
	}
	var row resourceRow
	err := l.addWith(ctx, added, func(tx *sql.Tx) (err error) {
		row, err = l.store.recordInTimeline(ctx, tx, added.Event, added.Change, l.store.keys.Encrypt(added.Event.Body))
		return err
	})
	if err != nil {
		return Resource{}, err
	}
	return l.store.stateAfter(ctx, added.Event, row)
}

// Add adds an event to the log only. It does nothing if the event is there already.
func (l *Log) Add(ctx context.Context, added NewEvent) error {
	return l.addWith(ctx, added, func(*sql.Tx) error { return nil })
}

// addWith adds an event, and calls also in the same transaction.
func (l *Log) addWith(ctx context.Context, added NewEvent, also func(*sql.Tx) error) error {
	ev := added.Event
	l.addedAt.Store(time.Now().UnixMilli())
	prepared := l.prepare(added)
	var refusal error
	err := l.store.transact(ctx, func(tx *sql.Tx) error {
		isErased, err := reopenIfErased(ctx, tx, ev.WorkflowID())
		if err != nil {
			return err
		}
		if isErased {
			refusal = ErrErased
			return nil
		}
		if ev.Resource != "" {
			if err := l.store.lockResource(ctx, tx, ev, added.Change.Parent); err != nil {
				return err
			}
		}
		seq, err := l.insertEvent(ctx, tx, prepared, false)
		if err != nil {
			return err
		}
		var isBulk bool
		if seq == 0 {
			err = queryOn(ctx, tx, scanInto(&isBulk), `SELECT is_bulk FROM perch_events WHERE id = $1`, ev.WorkflowID())
		} else {
			err = l.insertTerms(ctx, tx, prepared.termRows(seq))
		}
		if err == nil && seq != 0 {
			err = l.updateRecipients(ctx, tx, ev, added.Change, nil)
		}
		if err != nil {
			return err
		}
		if isBulk {
			refusal = ErrInBulk
			return nil
		}
		return also(tx)
	})
	return cmp.Or(err, refusal)
}

// preparedEvent is an event whose row has been worked out. That is done before the transaction, because SQLite has one writer at a time.
type preparedEvent struct {
	NewEvent
	terms  []int64
	record []byte
}

func (l *Log) prepare(added NewEvent) preparedEvent {
	return preparedEvent{NewEvent: added, terms: l.termsOf(added), record: l.seal(encodeEvent(added))}
}

// insertEvent inserts an event's row. It returns zero if the log has the id already.
func (l *Log) insertEvent(ctx context.Context, tx *sql.Tx, p preparedEvent, isBulk bool) (seq int64, err error) {
	ev := p.Event
	packedTerms, _ := binary.Append([]byte{}, binary.BigEndian, p.terms) // A list of numbers can always be encoded.
	return l.store.insertNumbered(ctx, tx, `
		INSERT INTO perch_events (id, source, type, resource, received_at, terms, record, is_bulk) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO NOTHING`,
		ev.WorkflowID(), ev.Source, ev.Type, ev.Resource, ev.ReceivedAt.UnixMicro(), packedTerms, p.record, isBulk)
}

// deleteEvents deletes the events that a condition selects, with their terms and memberships, and returns their resources.
func (l *Log) deleteEvents(ctx context.Context, tx *sql.Tx, condition string, args ...any) (resources []resourceKey, err error) {
	type termsOfEvent struct {
		at     Position
		packed []byte
	}
	var deleted []termsOfEvent
	var ids []string
	scan := func(rows *sql.Rows) error {
		var row termsOfEvent
		var resource resourceKey
		var id string
		err := rows.Scan(&id, &row.at.ReceivedAt, &row.at.Seq, &row.packed, &resource.source, &resource.key)
		ids = append(ids, id)
		deleted = append(deleted, row)
		resources = append(resources, resource)
		return err
	}
	statement := `DELETE FROM perch_events WHERE ` + condition + ` RETURNING id, received_at, seq, terms, source, resource`
	if err := queryOn(ctx, tx, scan, statement, args...); err != nil {
		return nil, err
	}
	for _, row := range deleted {
		if err := l.deleteTerms(ctx, tx, row.at, row.packed); err != nil {
			return nil, err
		}
	}
	return resources, execForEach(ctx, tx, `DELETE FROM perch_members WHERE event_id`, ids)
}

// resourceKey identifies a resource or a message.
type resourceKey struct{ source, key string }
