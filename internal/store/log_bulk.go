package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/flow"
)

const (
	// bulkChunkSize is how many events are written between two looks at the clock. On PostgreSQL it also limits
	// a transaction, which holds two advisory locks for each event. All the sessions of a server share a few thousand locks.
	bulkChunkSize = 250
	// SQLite has one writer at a time. A long transaction writes far fewer pages for each event, but every other
	// event waits for it. So for sharingPeriod after such an event, a transaction ends after sharedTurn.
	sharingPeriod = 5 * time.Second
	sharedTurn    = 250 * time.Millisecond
	// maxGiveWay is the longest that a batch waits for other writers.
	maxGiveWay = 500 * time.Millisecond
)

// A transaction of thousands of events would fill the usual log and the usual cache by itself.
var (
	usualTuning = sqlite.Tuning{LogPages: sqlite.UsualLogPages, CacheKiB: 12 << 10}
	burstTuning = sqlite.Tuning{LogPages: 40_000, CacheKiB: 32 << 10}
)

// BulkEvent is an event that gets no workflow. [Log.NewBulkEvent] makes one.
type BulkEvent struct {
	preparedEvent
	joins []Joining
	// IsNew is set by [Log.RecordBulk], unless the id was taken or erased.
	IsNew bool
}

// Joining says which group of a handler an event joins.
type Joining struct {
	Definition *flow.Definition
	Keys       flow.Keys
}

// NewBulkEvent does the work on an event that needs no transaction.
func (l *Log) NewBulkEvent(added NewEvent, joins []Joining) BulkEvent {
	return BulkEvent{preparedEvent: l.prepare(added), joins: joins}
}

// RecordBulk adds events to the log, to their timelines and to their groups. An event's row is the claim on
// its id, as it is in [Log.Record], and is committed with all the rest. So it is safe to repeat.
func (l *Log) RecordBulk(ctx context.Context, events []BulkEvent) error {
	l.recordingBulk.Lock()
	defer l.recordingBulk.Unlock()
	l.hasBulk.Store(true)
	for len(events) > 0 {
		l.store.giveWay()
		err := l.store.flow.transactOnKeys(ctx, func(tx *sql.Tx) (err error) {
			events, err = l.insertForOneTurn(ctx, tx, events)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// insertForOneTurn inserts as many of the events as one transaction may have, and returns the others.
func (l *Log) insertForOneTurn(ctx context.Context, tx *sql.Tx, events []BulkEvent) (rest []BulkEvent, err error) {
	if !l.store.isPostgres {
		tuning := usualTuning
		if len(events) > bulkChunkSize && !l.isShared() {
			tuning = burstTuning
		}
		err = tuning.Set(ctx, tx)
	}
	for began := time.Now(); err == nil && len(events) > 0; {
		size := min(len(events), bulkChunkSize)
		err = l.insertBulk(ctx, tx, events[:size])
		events = events[size:]
		if l.store.isPostgres || l.isShared() && time.Since(began) > sharedTurn {
			break
		}
	}
	return events, err
}

// isShared reports whether an event that has a workflow has lately needed the store.
func (l *Log) isShared() bool { return time.Since(time.UnixMilli(l.addedAt.Load())) < sharingPeriod }

// giveWay lets the writers that are waiting for SQLite go first. Each would otherwise wait for many long transactions.
func (s *Store) giveWay() {
	for began := time.Now(); !s.isPostgres && s.writers.Load() > 0 && time.Since(began) < maxGiveWay; {
		time.Sleep(time.Millisecond)
	}
}

func (l *Log) insertBulk(ctx context.Context, tx *sql.Tx, events []BulkEvent) error {
	if err := l.store.lockResources(ctx, tx, events); err != nil {
		return err
	}
	erased, err := erasedAmong(ctx, tx, events)
	if err != nil {
		return err
	}
	var terms []termRow
	// Rewriting a block pays only for many recipients.
	var toPack *[]Recipient
	if !l.store.isPostgres && len(events) == bulkChunkSize {
		toPack = new([]Recipient)
	}
	for i := range events {
		e := &events[i]
		if len(erased) > 0 && erased[digestOf(e.Event.WorkflowID())] {
			continue
		}
		seq, err := l.insertEvent(ctx, tx, e.preparedEvent, true)
		if e.IsNew = seq != 0; e.IsNew && err == nil {
			terms = append(terms, e.termRows(seq)...)
			err = l.addToTimeline(ctx, tx, e.NewEvent)
		}
		if e.IsNew && err == nil {
			err = l.updateRecipients(ctx, tx, e.Event, e.Change, toPack)
		}
		if err != nil {
			return err
		}
	}
	if toPack != nil {
		if err := l.updateBlocks(ctx, tx, *toPack); err != nil {
			return err
		}
	}
	// In the order of the index, neighbouring rows share their pages.
	slices.SortFunc(terms, func(a, b termRow) int { return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(a.seq, b.seq)) })
	if err := l.insertTerms(ctx, tx, terms); err != nil {
		return err
	}
	return l.store.flow.joinAll(ctx, tx, events)
}

// addToTimeline leaves out the body and the lookups, which the log has too. Only a Perch
// that has no log needs them in the older tables, and such a Perch knows no bulk.
func (l *Log) addToTimeline(ctx context.Context, tx *sql.Tx, added NewEvent) error {
	if added.Event.Resource == "" {
		return nil
	}
	added.Change.Lookups = nil
	_, err := l.store.recordInTimeline(ctx, tx, added.Event, added.Change, []byte{})
	return err
}

// lockResources is [Store.lockResource] for many events. Like that, it locks every whole before any part.
func (s *Store) lockResources(ctx context.Context, tx *sql.Tx, events []BulkEvent) error {
	if !s.isPostgres {
		return nil
	}
	var wholes, parents, parts []string
	for _, e := range events {
		switch name := e.Event.Source + " " + e.Event.Resource; {
		case e.Event.Resource == "":
		case e.Change.Parent == "":
			wholes = append(wholes, name)
		default:
			parents = append(parents, e.Event.Source+" "+e.Change.Parent)
			parts = append(parts, name)
		}
	}
	_, err := tx.ExecContext(ctx, `SELECT
		(SELECT count(pg_advisory_xact_lock(hashtextextended(name, 0))) FROM unnest($1::text[]) AS name),
		(SELECT count(pg_advisory_xact_lock_shared(hashtextextended(name, 0))) FROM unnest($2::text[]) AS name),
		(SELECT count(pg_advisory_xact_lock(hashtextextended(name, 0))) FROM unnest($3::text[]) AS name)`,
		wholes, parents, parts)
	return err
}

// erasedAmong returns the digests of those ids that have been erased.
func erasedAmong(ctx context.Context, tx *sql.Tx, events []BulkEvent) (map[idDigest]bool, error) {
	var hasErased bool
	if err := queryOn(ctx, tx, scanInto(&hasErased), `SELECT true FROM perch_erased LIMIT 1`); !hasErased {
		return nil, err
	}
	var found [][]byte
	for chunk := range slices.Chunk(events, idsPerStatement) {
		var digests [][]byte
		for _, e := range chunk {
			digest := digestOf(e.Event.WorkflowID())
			digests = append(digests, digest[:])
		}
		var args []any
		query := `SELECT digest FROM perch_erased WHERE digest IN (` + appendArgs(&args, digests) + `)`
		if err := queryOn(ctx, tx, scanAll(&found), query, args...); err != nil {
			return nil, err
		}
	}
	erased := map[idDigest]bool{}
	for _, digest := range found {
		erased[idDigest(digest)] = true
	}
	return erased, nil
}

// joinAll is [Flow.Join] for the new events. It reads and saves each key once.
func (f *Flow) joinAll(ctx context.Context, tx *sql.Tx, events []BulkEvent) error {
	keys := map[string]*keyRow{}
	for _, e := range events {
		if !e.IsNew {
			continue
		}
		for _, join := range e.joins {
			name := join.Definition.GroupName(join.Keys)
			if keys[name] == nil {
				key, err := f.lockOrCreateKey(ctx, tx, join.Definition, false, name)
				if err != nil {
					return err
				}
				keys[name] = &key
			}
			member := NewMember{WorkflowID: e.Event.WorkflowID(), Event: e.Event, Arrival: flow.ArrivalOf(e.Event), Keys: join.Keys}
			if _, err := f.addMember(ctx, tx, join.Definition, keys[name], member); err != nil {
				return err
			}
		}
	}
	for _, key := range keys {
		if err := key.saveWaiting(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}
