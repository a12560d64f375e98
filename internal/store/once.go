package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/perch/perch/internal/text"
)

// Claim gives a handler's value to the first event that asks for it, and
// returns the id of the event that holds it.
func (s *Store) Claim(ctx context.Context, handler, value, eventID string) (holder string, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		// The update changes nothing. It makes the losing insert return the winner.
		return tx.QueryRowContext(ctx, `
			INSERT INTO perch_once (handler, value, event_id, claimed_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (handler, value) DO UPDATE SET event_id = perch_once.event_id
			RETURNING event_id`, handler, text.Key(value), eventID, stamp(time.Now())).Scan(&holder)
	})
	return holder, err
}
