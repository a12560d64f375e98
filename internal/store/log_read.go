package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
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

// readLogged runs a query that starts with selectLogged. It stops early once it has read maxBytes.
func (l *Log) readLogged(ctx context.Context, maxBytes int, query string, args ...any) (page []Logged, err error) {
	scan := func(rows *sql.Rows) error {
		var row Logged
		if err := rows.Scan(&row.ReceivedAt, &row.Seq, &row.ID, &row.Source, &row.Type, &row.Resource, &row.IsBulk, &row.record); err != nil {
			return err
		}
		page = append(page, row)
		if maxBytes -= len(row.record); maxBytes <= 0 {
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
	return l.readLogged(ctx, maxPageBytes, query, below.ReceivedAt, below.Seq, since.UnixMicro(), limit)
}

// Count returns the number of events that [Log.Events] has still to give.
func (l *Log) Count(ctx context.Context, below Position, since time.Time) (count int64, err error) {
	const query = `SELECT count(*) FROM perch_events WHERE received_at <= $1 AND received_at >= $2`
	err = l.store.query(ctx, scanInto(&count), query, below.ReceivedAt, since.UnixMicro())
	return count, err
}

// Event returns the row of the event with this workflow id, or nil if the log has none.
func (l *Log) Event(ctx context.Context, id string) (*Logged, error) {
	rows, err := l.readLogged(ctx, maxPageBytes, selectLogged+`WHERE id = $1`, id)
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

// termKeys returns each key under which one of the terms may have been stored, with any encryption key or none.
func (l *Log) termKeys(terms []string) (keys []int64) {
	for _, term := range terms {
		for _, form := range l.store.keys.BlindIndexes(term) {
			keys = append(keys, termKey(form))
		}
	}
	return keys
}

// Find returns up to limit events below a position that have any of the terms, newest first.
// The rows cannot be opened.
func (l *Log) Find(ctx context.Context, terms []string, below Position, limit int) ([]Logged, error) {
	// Each term is read on its own, so that the index gives the order.
	args := []any{below.ReceivedAt, below.Seq, limit}
	var perTerm []string
	for _, key := range l.termKeys(terms) {
		args = append(args, key)
		perTerm = append(perTerm, fmt.Sprintf(`SELECT seq FROM (
			SELECT seq FROM perch_terms WHERE %s AND term = $%d AND (received_at, seq) < ($1, $2)
			ORDER BY received_at DESC, seq DESC LIMIT $3) AS newest`, l.inAnyGeneration(), len(args)))
	}
	if len(perTerm) == 0 {
		return nil, nil
	}
	query := `SELECT received_at, seq, id, source, type, resource, is_bulk, NULL FROM perch_events
		WHERE seq IN (` + strings.Join(perTerm, " UNION ") + `) ORDER BY received_at + 0 DESC, seq DESC LIMIT $3`
	return l.readLogged(ctx, maxPageBytes, query, args...)
}

// WasFound reports whether the resource of a row has an event with one of the terms at or above a position.
func (l *Log) WasFound(ctx context.Context, terms []string, row Logged, from Position) (found bool, err error) {
	args := []any{row.Resource, row.Source, from.ReceivedAt, from.Seq}
	query := `SELECT EXISTS (
		SELECT 1 FROM perch_timeline AS t CROSS JOIN perch_events AS e CROSS JOIN perch_terms AS x
		WHERE t.resource = $1 AND t.source = $2 AND e.id = t.event_id AND (e.received_at, e.seq) >= ($3, $4)
		AND x.received_at = e.received_at AND x.seq = e.seq AND ` + l.inGenerationOf("e.seq") + `
		AND x.term IN (` + appendArgs(&args, l.termKeys(terms)) + `))`
	err = l.store.query(ctx, scanInto(&found), query, args...)
	return found, err
}

// UpdatedAt returns when an event about a resource was last recorded, or zero.
func (l *Log) UpdatedAt(ctx context.Context, source, key string) (at time.Time, err error) {
	const query = `SELECT updated_at FROM perch_resources WHERE resource = $1 AND source = $2`
	err = l.store.query(ctx, scanInto(timeScanner{&at}), query, key, source)
	return at, err
}

// Parent returns the key of the resource of which another is a part, or "".
func (l *Log) Parent(ctx context.Context, source, key string) (parent string, err error) {
	const query = `SELECT coalesce(parent, '') FROM perch_resources WHERE resource = $1 AND source = $2`
	err = l.store.query(ctx, scanInto(&parent), query, key, source)
	return parent, err
}
