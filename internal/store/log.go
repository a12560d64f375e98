package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"math"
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

// insertEvent inserts an event's row, and updates its recipients. It returns zero if the log has the id already.
func (l *Log) insertEvent(ctx context.Context, tx *sql.Tx, p preparedEvent, isBulk bool) (seq int64, err error) {
	ev := p.Event
	packedTerms, _ := binary.Append([]byte{}, binary.BigEndian, p.terms) // A list of numbers can always be encoded.
	seq, err = l.store.insertNumbered(ctx, tx, `
		INSERT INTO perch_events (id, source, type, resource, received_at, terms, record, is_bulk) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO NOTHING`,
		ev.WorkflowID(), ev.Source, ev.Type, ev.Resource, ev.ReceivedAt.UnixMicro(), packedTerms, p.record, isBulk)
	if err != nil || seq == 0 {
		return 0, err
	}
	return seq, l.updateRecipients(ctx, tx, ev, p.Change)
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

// prune deletes the events that were received before the cutoff and that no group needs, the attempts that started
// before it, and the recipients that have not changed since.
func (l *Log) prune(ctx context.Context, cutoff time.Time) error {
	deleteOldAttempts := func(ctx context.Context, tx *sql.Tx) (int, error) {
		var deleted []int64
		err := queryOn(ctx, tx, scanAll(&deleted), `
			DELETE FROM perch_attempts WHERE (workflow_id, step, started_at) IN (
				SELECT workflow_id, step, started_at FROM perch_attempts WHERE started_at < $1 LIMIT $2
			) RETURNING started_at`, cutoff.UnixMicro(), pruneBatchSize)
		return len(deleted), err
	}
	deleteOldRecipients := func(ctx context.Context, tx *sql.Tx) (int, error) {
		const isOld = `updated_at < $1 AND id IN (SELECT id FROM perch_recipients WHERE updated_at < $1 LIMIT $2)`
		return l.deleteRecipients(ctx, tx, isOld, cutoff.UnixMicro(), pruneBatchSize)
	}
	if err := l.pruneEvents(ctx, cutoff); err != nil {
		return err
	}
	for _, deleteBatch := range []batchWork{deleteOldAttempts, deleteOldRecipients} {
		if err := l.repeatWhileFull(ctx, deleteBatch); err != nil {
			return err
		}
	}
	return l.PackRecipients(ctx)
}

// pruneEvents reads the old events once, in order, so that those which a group needs are not read again for each batch.
func (l *Log) pruneEvents(ctx context.Context, cutoff time.Time) error {
	isUnneeded := ` AND NOT ` + isNeededByGroup("perch_events.id")
	for after := (Position{ReceivedAt: math.MinInt64}); ; {
		var seqs []int64
		scan := func(rows *sql.Rows) error {
			err := rows.Scan(&after.ReceivedAt, &after.Seq)
			seqs = append(seqs, after.Seq)
			return err
		}
		query := `SELECT received_at, seq FROM perch_events WHERE (received_at, seq) > ($1, $2) AND received_at < $3` +
			isUnneeded + ` ORDER BY received_at, seq LIMIT $4`
		if err := l.store.query(ctx, scan, query, after.ReceivedAt, after.Seq, cutoff.UnixMicro(), pruneBatchSize); err != nil || len(seqs) == 0 {
			return err
		}
		err := l.store.transact(ctx, func(tx *sql.Tx) error {
			var args []any
			condition := `seq IN (` + appendArgs(&args, seqs) + `)` + isUnneeded
			_, err := l.deleteEvents(ctx, tx, condition, args...)
			return err
		})
		if err != nil {
			return err
		}
	}
}

// batchWork works on up to [pruneBatchSize] rows, and returns their number.
type batchWork func(context.Context, *sql.Tx) (int, error)

// repeatWhileFull does the work in one short transaction after another, until it finds less than a full batch.
func (l *Log) repeatWhileFull(ctx context.Context, work batchWork) error {
	for count := pruneBatchSize; count == pruneBatchSize; {
		err := l.store.transact(ctx, func(tx *sql.Tx) (err error) {
			count, err = work(ctx, tx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
