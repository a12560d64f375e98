package spool

import "context"

// DeadLetters lists up to limit dead-lettered events, oldest first. It may return fewer if they are large.
func (s *Spool) DeadLetters(ctx context.Context, limit int) ([]Row, error) {
	return s.readRows(ctx, `WHERE refusal IS NOT NULL ORDER BY seq LIMIT ?`, limit)
}

// Retry puts a dead-lettered event back in the queue, at its original position.
// It does nothing if the event is not dead-lettered.
func (s *Spool) Retry(ctx context.Context, row Row) error {
	return s.changeDeadLetter(ctx, `UPDATE events SET refusal = NULL`, row, func(st *state) {
		st.add(classOf(row.Event), row.Tenant, newEntry(row.seq, row.WorkflowID(), row.Event, row.size))
		st.wakeDrains()
	})
}

// Drop deletes a dead-lettered event. It does nothing if the event is not dead-lettered.
func (s *Spool) Drop(ctx context.Context, row Row) error {
	return s.changeDeadLetter(ctx, `DELETE FROM events`, row, func(*state) {})
}

// changeDeadLetter applies an UPDATE or DELETE statement to the row, if it is still dead-lettered, and then changes the state.
func (s *Spool) changeDeadLetter(ctx context.Context, statement string, row Row, change func(*state)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	result, err := s.db.ExecContext(ctx, statement+` WHERE seq = ? AND refusal IS NOT NULL`, row.seq)
	if err != nil {
		return err
	}
	if count, _ := result.RowsAffected(); count > 0 { // SQLite always knows it.
		s.update(func(st *state) {
			st.countDeadLetter(row, -1)
			change(st)
		})
	}
	return nil
}
