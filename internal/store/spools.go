package store

import (
	"context"
	"database/sql"
	"time"
)

// spoolSilence is how long a spool that has stopped reporting holds up timeouts.
// After that its node is taken for lost.
const spoolSilence = time.Hour

// ReportSpool tells other nodes that a spool holds no event from before a time.
func (s *Store) ReportSpool(ctx context.Context, name string, clearUntil time.Time) error {
	_, err := s.exec(ctx, `
		INSERT INTO perch_spools (name, clear_until, reported_at) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET clear_until = $2, reported_at = $3`, name, stamp(clearUntil), stamp(time.Now()))
	return err
}

// ForgetSpool is for a spool that closes empty.
func (s *Store) ForgetSpool(ctx context.Context, name string) error {
	_, err := s.exec(ctx, `DELETE FROM perch_spools WHERE name = $1`, name)
	return err
}

// SpoolBehind names a spool that may hold an event received by the given time, if there is one.
func (s *Store) SpoolBehind(ctx context.Context, at time.Time) (name string, err error) {
	err = s.query(ctx, func(rows *sql.Rows) error { return rows.Scan(&name) },
		`SELECT name FROM perch_spools WHERE clear_until <= $1 AND reported_at > $2 LIMIT 1`, stamp(at), stamp(time.Now().Add(-spoolSilence)))
	return name, err
}
