package spool

import (
	"context"
	"database/sql"
	"errors"
)

// scanBatchSize is how many rows [Spool.Each] reads at once. No event can be spooled during a read.
const scanBatchSize = 200

// Each visits the events that are in the spool now, queued or dead-lettered, oldest first.
// It misses one that is started before its turn.
func (s *Spool) Each(ctx context.Context, visit func(Row)) error {
	lastSeq := s.snapshot().lastSeq
	for after := int64(0); ctx.Err() == nil; {
		rows, err := s.readRows(ctx, `WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?`, after, lastSeq, scanBatchSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			visit(row)
			after = row.seq
		}
	}
	return ctx.Err()
}

// Remove deletes each spooled event whose workflow id is wanted, whether it is queued or dead-lettered.
func (s *Spool) Remove(ctx context.Context, wanted func(workflowID string) bool) error {
	var doomed []Row
	err := s.Each(ctx, func(row Row) {
		if wanted(row.WorkflowID()) {
			doomed = append(doomed, Row{seq: row.seq, size: row.size})
		}
	})
	for i := 0; i < len(doomed) && err == nil; i++ {
		err = s.removeRow(doomed[i])
	}
	return err
}

// removeRow deletes a row, if it is still there.
func (s *Spool) removeRow(row Row) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	var wasDeadLettered bool
	err := s.transact(func(tx *sql.Tx) error {
		return tx.QueryRow(`DELETE FROM events WHERE seq = ? RETURNING refusal IS NOT NULL`, row.seq).Scan(&wasDeadLettered)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	s.update(func(st *state) {
		st.freedBytes += row.size
		if wasDeadLettered {
			st.countDeadLetter(row, -1)
		}
		for _, l := range st.allLanes() {
			st.remove(l, row.seq)
		}
	})
	return nil
}
