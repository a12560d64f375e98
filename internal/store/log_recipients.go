package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/report"
	"github.com/perch/perch/scheme"
)

// A recipient's row is the truth, and is written with its event. A report would take seconds to read
// a million of them, so they are also packed into blocks in the background. A report reads the
// blocks, and the few rows that have changed since.

const (
	recipientsPerBlock = 512
	// packLockID identifies the advisory lock on the blocks. It is "pack" in ASCII.
	packLockID = 0x7061636b
)

// Recipient is a recipient's row.
type Recipient struct {
	report.Recipient
	ID int64
	// Message is the key of the whole message, and Part tells its recipients apart.
	Message, Source, Part string
}

const recipientColumns = `id, message, source, part, state`

// scanRecipients returns a scan function for [recipientColumns]. A recipient whose key is lost has an empty state.
func (l *Log) scanRecipients(list *[]Recipient) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var r Recipient
		var stored []byte
		if err := rows.Scan(&r.ID, &r.Message, &r.Source, &r.Part, &stored); err != nil {
			return err
		}
		state, err := l.store.keys.Decrypt(stored)
		if err == nil {
			err = json.Unmarshal(state, &r.Recipient)
		}
		*list = append(*list, r)
		return ignoreMissingKey(err)
	}
}

// updateRecipients applies an event to each recipient that it names. The caller has locked the event's resource.
// If toPack is not nil, the new recipients are appended to it, and the caller must pass them to [Log.updateBlocks].
// That saves reading them again, and works only on SQLite.
func (l *Log) updateRecipients(ctx context.Context, tx *sql.Tx, ev event.Event, change scheme.Change, toPack *[]Recipient) error {
	const (
		read   = `SELECT ` + recipientColumns + ` FROM perch_recipients WHERE message = $1 AND source = $2 AND part = $3`
		insert = `INSERT INTO perch_recipients (message, source, part, updated_at, state, packed) VALUES ($1, $2, $3, $4, $5, $6)`
		// An upsert would use up an id in PostgreSQL, and so leave the blocks half empty.
		update = `UPDATE perch_recipients SET packed = $6, state = $5, updated_at = CASE WHEN updated_at > $4 THEN updated_at ELSE $4 END
			WHERE message = $1 AND source = $2 AND part = $3`
	)
	if change.Outbound == nil {
		return nil
	}
	for _, named := range change.Outbound.Recipients {
		r := Recipient{Message: change.Outbound.Message, Source: ev.Source, Part: named.Part}
		var found []Recipient
		if err := queryOn(ctx, tx, l.scanRecipients(&found), read, r.Message, r.Source, r.Part); err != nil {
			return err
		}
		statement := insert
		if len(found) > 0 {
			r = found[0]
			statement = update
		}
		r.Apply(*change.Outbound, named.Address, change.Status, ev.Time, ev.ReceivedAt)
		state, _ := json.Marshal(r.Recipient) // It holds only texts and numbers.
		isPacked := toPack != nil && len(found) == 0
		result, err := tx.ExecContext(ctx, statement, r.Message, r.Source, r.Part, ev.ReceivedAt.UnixMicro(), l.store.keys.Encrypt(state), isPacked)
		if err == nil && isPacked {
			r.ID, err = result.LastInsertId()
			*toPack = append(*toPack, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Recipients returns up to limit recipients of a message. If part is not empty, it returns only that one.
func (l *Log) Recipients(ctx context.Context, source, message, part string, limit int) (recipients []Recipient, err error) {
	const query = `SELECT ` + recipientColumns + ` FROM perch_recipients
		WHERE message = $1 AND source = $2 AND $3 IN ('', part) ORDER BY part LIMIT $4`
	err = l.store.query(ctx, l.scanRecipients(&recipients), query, message, source, part, limit)
	return recipients, err
}

// Recipient returns the recipient of a [report.Row], or nil if it has been deleted since.
func (l *Log) Recipient(ctx context.Context, id int64) (*Recipient, error) {
	var found []Recipient
	err := l.store.query(ctx, l.scanRecipients(&found), `SELECT `+recipientColumns+` FROM perch_recipients WHERE id = $1`, id)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// EachReportRow visits the row of each recipient to whom a message was sent between two times, and
// some others too. A row is valid only during its visit.
func (l *Log) EachReportRow(ctx context.Context, since, until time.Time, visit func(*report.Row)) error {
	// These are read first. One that is packed meanwhile is then seen twice, and not missed.
	var unpacked []Recipient
	err := l.store.query(ctx, l.scanRecipients(&unpacked), `SELECT `+recipientColumns+` FROM perch_recipients WHERE NOT packed`)
	if err != nil {
		return err
	}
	changes := blockChangesOf(unpacked)
	for _, changed := range changes {
		for _, row := range changed {
			if row != nil {
				visit(row)
			}
		}
	}
	scan := func(rows *sql.Rows) error {
		var number int64
		var stored sql.RawBytes
		if err := rows.Scan(&number, &stored); err != nil {
			return err
		}
		return l.eachUnchangedRow(stored, changes[number], visit)
	}
	const query = `SELECT number, block FROM perch_report_blocks WHERE last_at >= $1 AND first_at <= $2 ORDER BY number DESC`
	return l.store.query(ctx, scan, query, since.Truncate(time.Millisecond).UnixMicro(), until.UnixMicro())
}

// blockChange holds new rows by their ids. A nil row is to be removed.
type blockChange map[int64]*report.Row

// blockChangesOf returns the change to each block, by its number.
func blockChangesOf(recipients []Recipient) map[int64]blockChange {
	changes := map[int64]blockChange{}
	for _, r := range recipients {
		number := r.ID / recipientsPerBlock
		if changes[number] == nil {
			changes[number] = blockChange{}
		}
		changes[number][r.ID] = nil
		if row, isSent := r.Row(r.ID, r.Source); isSent {
			changes[number][r.ID] = &row
		}
	}
	return changes
}

func (l *Log) eachUnchangedRow(stored []byte, change blockChange, visit func(*report.Row)) error {
	block, err := l.store.keys.Decrypt(stored)
	if err != nil {
		return ignoreMissingKey(err)
	}
	return report.Block(block).Each(func(row *report.Row) {
		if _, isChanged := change[row.ID]; !isChanged {
			visit(row)
		}
	})
}

// PackRecipients brings the blocks up to date, unless only a few recipients have changed.
func (l *Log) PackRecipients(ctx context.Context) error {
	const firstUnpacked = `SELECT id FROM perch_recipients WHERE NOT packed ORDER BY id LIMIT $1`
	// Waiting for an event that has locked several recipients could end in a deadlock.
	skipLocked := ""
	if l.store.isPostgres {
		skipLocked = ` FOR UPDATE SKIP LOCKED`
	}
	markPacked := `UPDATE perch_recipients SET packed = true WHERE id IN (` + firstUnpacked + skipLocked + `) RETURNING ` + recipientColumns
	var unpacked []int64
	if err := l.store.query(ctx, scanAll(&unpacked), firstUnpacked, pruneBatchSize); err != nil || len(unpacked) < pruneBatchSize {
		return err
	}
	return l.repeatWhileFull(ctx, func(ctx context.Context, tx *sql.Tx) (int, error) {
		var changed []Recipient
		if err := l.lockBlocks(ctx, tx); err != nil {
			return 0, err
		}
		if err := queryOn(ctx, tx, l.scanRecipients(&changed), markPacked, pruneBatchSize); err != nil {
			return 0, err
		}
		return len(changed), l.updateBlocks(ctx, tx, changed)
	})
}

// deleteRecipients deletes the recipients that a condition selects, also from their blocks.
func (l *Log) deleteRecipients(ctx context.Context, tx *sql.Tx, condition string, args ...any) (count int, err error) {
	if err := l.lockBlocks(ctx, tx); err != nil {
		return 0, err
	}
	var ids []int64
	if err := queryOn(ctx, tx, scanAll(&ids), `DELETE FROM perch_recipients WHERE `+condition+` RETURNING id`, args...); err != nil {
		return 0, err
	}
	var withoutState []Recipient
	for _, id := range ids {
		withoutState = append(withoutState, Recipient{ID: id})
	}
	return len(ids), l.updateBlocks(ctx, tx, withoutState)
}

// lockBlocks makes the writers of the blocks take turns, until the transaction ends.
func (l *Log) lockBlocks(ctx context.Context, tx *sql.Tx) (err error) {
	if l.store.isPostgres {
		_, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, packLockID)
	}
	return err
}

func (l *Log) updateBlocks(ctx context.Context, tx *sql.Tx, changed []Recipient) error {
	for number, change := range blockChangesOf(changed) {
		var stored []byte
		err := queryOn(ctx, tx, scanInto(&stored), `DELETE FROM perch_report_blocks WHERE number = $1 RETURNING block`, number)
		if err == nil && stored != nil {
			err = l.eachUnchangedRow(stored, change, func(row *report.Row) { change[row.ID] = new(*row) })
		}
		if err == nil {
			err = l.insertBlock(ctx, tx, number, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) insertBlock(ctx context.Context, tx *sql.Tx, number int64, content blockChange) error {
	var rows []report.Row
	var first, last int64 = math.MaxInt64, math.MinInt64
	for _, id := range slices.Sorted(maps.Keys(content)) {
		if row := content[id]; row != nil {
			rows = append(rows, *row)
			first = min(first, row.SentAt)
			last = max(last, row.SentAt)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO perch_report_blocks (number, first_at, last_at, block) VALUES ($1, $2, $3, $4)`,
		number, time.UnixMilli(first).UnixMicro(), time.UnixMilli(last).UnixMicro(), l.store.keys.Encrypt(report.NewBlock(rows)))
	return err
}
