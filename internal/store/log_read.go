package store

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/perch/perch/event"
)

// maxPageBytes is the size at which a page of events takes no more.
const maxPageBytes = 4 << 20

// Position is an event's place in the log. Listings go from the highest to the lowest.
type Position struct {
	// ReceivedAt is in Unix microseconds.
	ReceivedAt int64 `json:"at"`
	Seq        int64 `json:"seq"`
}

// Newest is above every event.
var Newest = Position{ReceivedAt: math.MaxInt64}

// Until returns the position just above the events that were received by a time.
func Until(at time.Time) Position { return Position{ReceivedAt: at.UnixMicro(), Seq: math.MaxInt64} }

// Logged is an event's row in the log. [Log.Open] gives the event itself.
type Logged struct {
	Position
	// ID is the workflow id.
	ID, Source, Type, Resource string
	// IsBulk says that the event has no workflow.
	IsBulk bool

	record []byte
}

const selectLogged = `SELECT received_at, seq, id, source, type, resource, is_bulk, record FROM perch_events `

// readLogged runs a query that starts with selectLogged. It stops early once it has read maxPageBytes.
func (l *Log) readLogged(ctx context.Context, query string, args ...any) (page []Logged, err error) {
	bytes := 0
	scan := func(rows *sql.Rows) error {
		var row Logged
		if err := rows.Scan(&row.ReceivedAt, &row.Seq, &row.ID, &row.Source, &row.Type, &row.Resource, &row.IsBulk, &row.record); err != nil {
			return err
		}
		page = append(page, row)
		if bytes += len(row.record); bytes >= maxPageBytes {
			return errStopScan
		}
		return nil
	}
	err = l.store.query(ctx, scan, query, args...)
	return page, err
}

// Open returns the event of a row, with its body.
func (l *Log) Open(ctx context.Context, row Logged) (ev event.Event, err error) {
	ev, digest, err := l.openRecord(row.record)
	ev.Source = row.Source
	ev.Type = row.Type
	ev.Resource = row.Resource
	if err == nil && digest != "" {
		ev.Body, err = l.store.Body(ctx, row.ID, digest)
	}
	return ev, err
}

// Events returns the next events below a position that were received since a time, newest first.
// It returns fewer than limit if they are large, and none at the end.
func (l *Log) Events(ctx context.Context, below Position, since time.Time, limit int) ([]Logged, error) {
	const query = selectLogged + `WHERE (received_at, seq) < ($1, $2) AND received_at >= $3 ORDER BY received_at DESC, seq DESC LIMIT $4`
	return l.readLogged(ctx, query, below.ReceivedAt, below.Seq, since.UnixMicro(), limit)
}

// Count returns the number of events that [Log.Events] has still to give.
func (l *Log) Count(ctx context.Context, below Position, since time.Time) (count int64, err error) {
	const query = `SELECT count(*) FROM perch_events WHERE received_at <= $1 AND received_at >= $2`
	err = l.store.query(ctx, scanInto(&count), query, below.ReceivedAt, since.UnixMicro())
	return count, err
}

// Event returns the row of the event with this workflow id, or nil if the log has none.
func (l *Log) Event(ctx context.Context, id string) (*Logged, error) {
	rows, err := l.readLogged(ctx, selectLogged+`WHERE id = $1`, id)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// Missing returns those of the workflow ids that the log does not have.
func (l *Log) Missing(ctx context.Context, ids []string) (missing []string, err error) {
	for chunk := range slices.Chunk(ids, idsPerStatement) {
		var args []any
		var present []string
		query := `SELECT id FROM perch_events WHERE id IN (` + appendArgs(&args, chunk) + `)`
		if err := l.store.query(ctx, scanAll(&present), query, args...); err != nil {
			return nil, err
		}
		for _, id := range chunk {
			if !slices.Contains(present, id) {
				missing = append(missing, id)
			}
		}
	}
	return missing, nil
}

// idsPerStatement limits the length of a list in a statement.
const idsPerStatement = 100
