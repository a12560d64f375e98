package store

import (
	"context"
	"database/sql"
	"math"
	"time"
)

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
