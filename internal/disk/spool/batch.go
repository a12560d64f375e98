package spool

import (
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"time"
)

// batch holds the rows that a drain has taken from the queue, in the order of their turns.
type batch struct {
	rows   []Row
	claims []claim
}

// takeBatch claims rows and reads them. Call [Spool.release] with the result, even after an error.
func (s *Spool) takeBatch(ctx context.Context, wanted selection) (batch, error) {
	var b batch
	s.update(func(st *state) { b.claims = st.take(wanted) })
	if len(b.claims) == 0 {
		return b, nil
	}
	seqs := make([]int64, len(b.claims))
	for i, c := range b.claims {
		seqs[i] = c.seq
	}
	rows, err := s.readRowsUpTo(ctx, math.MaxInt64, `WHERE seq `+inList, listOf(seqs))
	if err != nil {
		return b, err
	}
	bySeq := make(map[int64]*Row, len(rows))
	for i := range rows {
		bySeq[rows[i].seq] = &rows[i]
	}
	b.rows = make([]Row, 0, len(rows))
	for _, c := range b.claims {
		if row := bySeq[c.seq]; row != nil {
			row.lane = c.lane
			b.rows = append(b.rows, *row)
		} else {
			s.update(func(st *state) { st.remove(c.lane, c.seq) }) // It has been erased.
		}
	}
	return b, nil
}

// release returns the rows that are left of a batch to the queue.
func (s *Spool) release(b batch) { s.update(func(*state) { release(b.claims) }) }

// inList tests a number against the statement's first argument, which [listOf] has made.
const inList = `IN (SELECT value FROM json_each(?))`

func listOf(seqs []int64) string {
	encoded, _ := json.Marshal(seqs) // Numbers can always be encoded.
	return string(encoded)
}

// finishBatch deletes the rows that are done, and marks the dead-lettered ones, in one transaction.
func (s *Spool) finishBatch(done, deadLettered []Row) error {
	seqs := make([]int64, len(done))
	for i, row := range done {
		seqs[i] = row.seq
	}
	var marked []Row
	s.changing.Lock()
	defer s.changing.Unlock()
	err := s.transact(func(tx *sql.Tx) error {
		for _, row := range deadLettered {
			result, err := tx.Exec(`UPDATE events SET id = ?, refusal = ? WHERE seq = ?`, row.WorkflowID(), row.DeadLetterReason, row.seq)
			if err != nil {
				return err
			}
			if count, _ := result.RowsAffected(); count > 0 { // SQLite always knows it.
				marked = append(marked, row)
			}
		}
		_, err := tx.Exec(`DELETE FROM events WHERE seq `+inList, listOf(seqs))
		return err
	})
	if err != nil {
		return err
	}

	now := time.Now()
	s.update(func(st *state) {
		for _, row := range done {
			st.remove(row.lane, row.seq)
			row.lane.drained.add(now)
			st.freedBytes += row.size
		}
		for _, row := range marked {
			st.remove(row.lane, row.seq)
			st.countDeadLetter(row, 1)
		}
	})
	for _, row := range marked {
		s.opts.Logger.Error("an event could not be started in Temporal; it is dead-lettered in the spool",
			"event", row.WorkflowID(), "error", row.DeadLetterReason)
	}
	return nil
}
