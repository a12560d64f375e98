package spool

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/encryption"
)

// formatVersion is the version of the schema. The file stores it as its user_version.
const formatVersion = 1

// schema creates the spool's table. A row is in the queue while its refusal is
// NULL, and is dead-lettered otherwise. The only index covers dead-lettered rows,
// so a burst of inserts has no index to update.
const schema = `
BEGIN;
CREATE TABLE events (
    seq     integer PRIMARY KEY,
    id      text NOT NULL, -- the workflow id
    refusal text,          -- why the event was set aside
    trace   text NOT NULL, -- the traceparent of the request, if it was traced
    header  blob NOT NULL, -- the event as JSON, without its body
    body    blob NOT NULL
);
CREATE INDEX set_aside ON events (seq) WHERE refusal IS NOT NULL;
PRAGMA user_version = 1;
COMMIT`

var errUnreadable = errors.New("the spooled row cannot be read")

// Row is a spooled event.
type Row struct {
	event.Event
	// DeadLetterReason says why the event was dead-lettered. It is empty while the event is in the queue.
	DeadLetterReason string
	// Unreadable is set if the row could not be decrypted or decoded. The event then has only its id.
	Unreadable error

	// seq is the row's position in the queue.
	seq int64
	// size is the number of bytes that the row counts towards MaxBytes.
	size        int64
	traceparent string
	// lane is set for the rows of a batch.
	lane *lane
}

// Find returns the oldest spooled event with this workflow id, whether it is
// queued or dead-lettered. It returns nil if there is none.
func (s *Spool) Find(ctx context.Context, id string) (*Row, error) {
	const amongQueuedOrDead = `WHERE seq IN (SELECT value FROM json_each(?) UNION ALL SELECT seq FROM events WHERE refusal IS NOT NULL)`
	seqs := []int64{}
	wanted := hash(id)
	s.update(func(st *state) {
		for _, l := range st.allLanes() {
			for _, e := range l.entries {
				if e.id == wanted {
					seqs = append(seqs, e.seq)
				}
			}
		}
	})
	rows, err := s.readRows(ctx, amongQueuedOrDead+` AND id = ? ORDER BY seq LIMIT 1`, listOf(seqs), id)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// KeysInUse lists the fingerprints of the keys that are needed to decrypt the
// queued events. It ignores dead-lettered events.
func (s *Spool) KeysInUse(ctx context.Context) ([]string, error) {
	// Encrypted data starts with a zero byte, which JSON never does.
	rows, err := s.db.QueryContext(ctx, `
		SELECT DISTINCT substr(header, 1, ?) FROM events
		WHERE substr(header, 1, 1) = x'00' AND refusal IS NULL`, encryption.HeaderSize)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	var fingerprints []string
	for rows.Next() {
		var prefix []byte
		if err := rows.Scan(&prefix); err != nil {
			return nil, err
		}
		if fingerprint := encryption.FingerprintOf(prefix); fingerprint != "" {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	return fingerprints, rows.Err()
}

// load checks the file's format, creates the table in a new file, and builds the queue.
func (s *Spool) load(ctx context.Context) error {
	var version int
	if err := s.db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version > formatVersion {
		return fmt.Errorf("it has format %d, from a newer Perch; this version supports format %d", version, formatVersion)
	}
	if version == 0 {
		if _, err := s.db.ExecContext(ctx, schema); err != nil {
			return err
		}
	}
	rows, err := s.db.QueryContext(ctx, `SELECT seq, id, refusal IS NOT NULL, header, length(header) + length(body) FROM events ORDER BY seq`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for st := &s.state; rows.Next(); {
		var row Row
		var workflowID string
		var isDeadLettered bool
		var header sql.RawBytes
		if err := rows.Scan(&row.seq, &workflowID, &isDeadLettered, &header, &row.size); err != nil {
			return err
		}
		st.lastSeq = row.seq
		if isDeadLettered {
			st.countDeadLetter(row, 1)
			continue
		}
		ev := s.decodeClass(header)
		st.add(classOf(ev), ev.Tenant, newEntry(row.seq, workflowID, ev, row.size))
	}
	return rows.Err()
}

// decodeClass reads only the fields that the queue needs, which makes a start quicker. If
// the header cannot be read, the event is empty, and the drain dead-letters the row.
func (s *Spool) decodeClass(header []byte) event.Event {
	var fields struct {
		Source     string    `json:"source"`
		Type       string    `json:"type"`
		Resource   string    `json:"resource"`
		ReceivedAt time.Time `json:"received_at"`
		Broadcast  bool      `json:"broadcast"`
		Tenant     string    `json:"tenant"`
	}
	if header, err := s.opts.Keys.Decrypt(header); err != nil || json.Unmarshal(header, &fields) != nil {
		return event.Event{}
	}
	return event.Event{
		Source: fields.Source, Type: fields.Type, Resource: fields.Resource,
		ReceivedAt: fields.ReceivedAt, Broadcast: fields.Broadcast, Tenant: fields.Tenant,
	}
}

// readRows returns the rows that a SQL clause selects. It stops early once it has read maxBatchBytes.
func (s *Spool) readRows(ctx context.Context, clause string, args ...any) ([]Row, error) {
	return s.readRowsUpTo(ctx, maxBatchBytes, clause, args...)
}

func (s *Spool) readRowsUpTo(ctx context.Context, maxBytes int64, clause string, args ...any) ([]Row, error) {
	const selectRows = `SELECT seq, id, coalesce(refusal, ''), trace, header, body FROM events `
	rows, err := s.db.QueryContext(ctx, selectRows+clause, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	type storedRow struct {
		Row
		workflowID   string
		header, body sqlite.Blob
	}
	var stored []storedRow
	for size := int64(0); size < maxBytes && rows.Next(); {
		var r storedRow
		if err := rows.Scan(&r.seq, &r.workflowID, &r.DeadLetterReason, &r.traceparent, &r.header, &r.body); err != nil {
			return nil, err
		}
		r.size = int64(len(r.header) + len(r.body))
		size += r.size
		stored = append(stored, r)
	}
	// The only connection is given back before the rows are decoded, because new events are waiting for it.
	if err := errors.Join(rows.Err(), rows.Close()); err != nil {
		return nil, err
	}

	found := make([]Row, len(stored))
	for i, r := range stored {
		if r.Event, err = s.decodeEvent(r.header, r.body); err != nil {
			r.Event = eventWithWorkflowID(r.workflowID)
			r.Unreadable = fmt.Errorf("%w: %w", errUnreadable, err)
		}
		found[i] = r.Row
	}
	return found, nil
}

// decodeEvent decrypts and parses the header and body columns of a row.
func (s *Spool) decodeEvent(header, body []byte) (event.Event, error) {
	header, err := s.opts.Keys.Decrypt(header)
	if err != nil {
		return event.Event{}, err
	}
	var ev event.Event
	if err := ev.UnmarshalJSON(header); err != nil || ev.Source == "" {
		return event.Event{}, sqlite.ErrDamaged
	}
	ev.Body, err = s.opts.Keys.Decrypt(body)
	if err == nil && !matchesChecksum(header, ev.Body) {
		return event.Event{}, sqlite.ErrDamaged
	}
	return ev, err
}

// eventWithWorkflowID returns a placeholder for an event that cannot be read.
// It carries the row's id, so that an operator can still find the row.
func eventWithWorkflowID(workflowID string) event.Event {
	if prefix, id, ok := strings.Cut(workflowID, ":"); ok && prefix != "" {
		return event.Event{IDPrefix: prefix + ":", ID: id}
	}
	return event.Event{ID: workflowID}
}

// transact runs fn in a transaction, and commits it unless fn fails.
func (s *Spool) transact(fn func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}
