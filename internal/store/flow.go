package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/perch/perch/internal/flow"
)

// Flow holds the queues of the handlers that run in order, and the groups of those that collect events.
//
// Every change to a key's turns or members is made under the lock of that key's row. The row's
// due_at says when there is next something to do, so a key that only waits costs nothing.
type Flow struct {
	store *Store
	// definitions holds each *flow.Definition that has been read, by its id. A definition never changes.
	definitions sync.Map
}

// FlowOf returns a store's queues and groups, or nil for a nil store.
func FlowOf(s *Store) *Flow {
	if s == nil {
		return nil
	}
	return s.flow
}

// keysPerTransaction keeps the work on due keys from holding up the events that are being recorded.
const keysPerTransaction = 100

// ErrNoDefinition means that the store lacks a handler's definition, which happens only if it has been replaced.
var ErrNoDefinition = errors.New("the store does not have the handler's definition")

// Definition returns the version of a handler that has this id.
func (f *Flow) Definition(ctx context.Context, id string) (*flow.Definition, error) {
	if cached, ok := f.definitions.Load(id); ok {
		return cached.(*flow.Definition), nil
	}
	var encoded []byte
	if err := f.store.query(ctx, scanInto(&encoded), `SELECT definition FROM perch_definitions WHERE id = $1`, id); err != nil {
		return nil, err
	}
	if encoded == nil {
		return nil, ErrNoDefinition
	}
	definition := &flow.Definition{ID: id}
	if err := json.Unmarshal(encoded, definition); err != nil {
		return nil, fmt.Errorf("a handler's definition is damaged: %w", err)
	}
	f.definitions.Store(id, definition)
	return definition, nil
}

func saveDefinition(ctx context.Context, tx *sql.Tx, d *flow.Definition) error {
	var isSaved bool
	if err := queryOn(ctx, tx, scanInto(&isSaved), `SELECT true FROM perch_definitions WHERE id = $1`, d.ID); isSaved || err != nil {
		return err
	}
	const statement = `INSERT INTO perch_definitions (id, handler, definition) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	_, err := tx.ExecContext(ctx, statement, d.ID, d.Handler.Name, d.Encode())
	return err
}

// Due says when there is next something to do for the keys of one definition. A zero time means never.
type Due struct {
	DefinitionID   string
	Groups, Queues time.Time
}

// Due lists the definitions that have a key with something to do, now or later.
func (f *Flow) Due(ctx context.Context) (all []Due, err error) {
	scan := func(rows *sql.Rows) error {
		var due Due
		err := rows.Scan(&due.DefinitionID, nanoScanner{&due.Groups}, nanoScanner{&due.Queues})
		if !due.Groups.IsZero() || !due.Queues.IsZero() {
			all = append(all, due)
		}
		return err
	}
	const earliest = `(SELECT min(due_at) FROM perch_keys WHERE definition_id = d.id AND due_at IS NOT NULL AND has_queue = `
	err = f.store.query(ctx, scan, `SELECT id, `+earliest+`false), `+earliest+`true) FROM perch_definitions AS d`)
	return all, err
}

// keyRow is a row of perch_keys.
type keyRow struct {
	seq                  int64
	digest, definitionID string
	dueAt                time.Time
	waiting              int
	waitingBytes         int64
	ranking              string
	epoch                int64
	epochAt              time.Time
	begun                []byte
	begunID              string
}

// lockKeys reads and locks the keys that a condition selects.
func (f *Flow) lockKeys(ctx context.Context, tx *sql.Tx, condition string, args ...any) (keys []keyRow, err error) {
	query := `SELECT seq, digest, definition_id, due_at, waiting, waiting_bytes, ranking, epoch, epoch_at, begun, begun_id FROM perch_keys WHERE ` + condition
	if f.store.isPostgres {
		query += ` FOR UPDATE`
	}
	scan := func(rows *sql.Rows) error {
		var k keyRow
		err := rows.Scan(&k.seq, &k.digest, &k.definitionID, nanoScanner{&k.dueAt},
			&k.waiting, &k.waitingBytes, &k.ranking, &k.epoch, nanoScanner{&k.epochAt}, &k.begun, &k.begunID)
		keys = append(keys, k)
		return err
	}
	err = queryOn(ctx, tx, scan, query, args...)
	return keys, err
}

// lockDueKeys locks the first of a definition's keys that are due by a time.
func (f *Flow) lockDueKeys(ctx context.Context, tx *sql.Tx, d *flow.Definition, hasQueue bool, until time.Time, limit int) ([]keyRow, error) {
	const isDue = `definition_id = $1 AND has_queue = $2 AND due_at IS NOT NULL AND due_at <= $3 ORDER BY due_at LIMIT $4`
	return f.lockKeys(ctx, tx, isDue, d.ID, hasQueue, until.UnixNano(), limit)
}

// lockOrCreateKey locks the key with this name, and creates it if there is none. From now on it follows the given definition.
func (f *Flow) lockOrCreateKey(ctx context.Context, tx *sql.Tx, d *flow.Definition, hasQueue bool, name string) (key keyRow, err error) {
	if err := f.store.lockName(ctx, tx, name); err != nil {
		return key, err
	}
	var args []any
	found, err := f.lockKeys(ctx, tx, `digest IN (`+appendArgs(&args, f.store.keys.BlindIndexes(name))+`)`, args...)
	if err != nil {
		return key, err
	}
	if len(found) > 0 {
		key = found[0]
	}
	digest := f.store.keys.BlindIndex(name)
	if key.definitionID == d.ID && key.digest == digest {
		return key, nil
	}
	if err := saveDefinition(ctx, tx, d); err != nil {
		return key, err
	}
	if key.seq != 0 {
		_, err = tx.ExecContext(ctx, `UPDATE perch_keys SET digest = $2, definition_id = $3 WHERE seq = $1`, key.seq, digest, d.ID)
		return key, err
	}
	const create = `INSERT INTO perch_keys (digest, has_queue, definition_id, updated_at) VALUES ($1, $2, $3, $4)`
	key.seq, err = f.store.insertNumbered(ctx, tx, create, digest, hasQueue, d.ID, time.Now().UnixNano())
	return key, err
}

// transactOnKeys is [Store.transact] for work that locks several keys or resources. Such transactions
// take turns, so that none can wait for a key that another holds.
func (f *Flow) transactOnKeys(ctx context.Context, fn func(*sql.Tx) error) error {
	return f.store.transact(ctx, func(tx *sql.Tx) error {
		if err := f.store.lockName(ctx, tx, "several keys"); err != nil {
			return err
		}
		return fn(tx)
	})
}

// lockName makes the transactions that give the same name take turns. SQLite has only one writer anyway.
func (s *Store) lockName(ctx context.Context, tx *sql.Tx, name string) error {
	if !s.isPostgres {
		return nil
	}
	_, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, termKey(name))
	return err
}

// nanoArg converts a time to Unix nanoseconds. The zero time becomes NULL.
func nanoArg(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixNano(), Valid: !t.IsZero()}
}

// nanoScanner reverses [nanoArg].
type nanoScanner struct{ dest *time.Time }

func (s nanoScanner) Scan(value any) error {
	if nanoseconds, ok := value.(int64); ok {
		*s.dest = time.Unix(0, nanoseconds).UTC()
	}
	return nil
}
