package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/perch/perch/event"
)

// Entry is one event in a timeline.
type Entry struct {
	// ID is the event's workflow id.
	ID string `json:"id"`
	// Resource is the key of the resource, or of the part of it, that the event is about.
	Resource string `json:"resource"`
	// Type is the event's type.
	Type string `json:"type"`
	// Status is the status that the event reported, if any.
	Status string `json:"status,omitempty"`
	// Time is when the event happened, if the sender said so.
	Time time.Time `json:"time,omitzero"`
	// ReceivedAt is when Perch received the event.
	ReceivedAt time.Time `json:"received_at"`
}

const (
	// whereResourceOrParts selects the timeline rows of resource $1 and its parts, in source $2.
	whereResourceOrParts = ` WHERE source = $2 AND resource IN (
		SELECT CAST($1 AS text) UNION ALL SELECT resource FROM perch_resources WHERE parent = $1 AND source = $2)`
	// orderByEventTime sorts timeline rows in a way that never depends on their order of arrival.
	orderByEventTime = ` ORDER BY ` + eventTimeOrder
	eventTimeOrder   = `occurred_at NULLS FIRST, stage, event_id`
)

// Timeline lists up to limit events of a resource and its parts, in order of
// event time, earliest first. Events that have no time come before the others.
func (s *Store) Timeline(ctx context.Context, source, key string, limit int) (entries []Entry, err error) {
	const query = `SELECT event_id, resource, type, status, occurred_at, received_at FROM perch_timeline` +
		whereResourceOrParts + orderByEventTime + ` LIMIT $3`
	scan := func(rows *sql.Rows) error {
		var e Entry
		err := rows.Scan(&e.ID, &e.Resource, &e.Type, &e.Status, timeScanner{&e.Time}, timeScanner{&e.ReceivedAt})
		if err != nil {
			return err
		}
		entries = append(entries, e)
		return nil
	}
	err = s.query(ctx, scan, query, key, source, limit)
	return entries, err
}

// Has reports whether an event is in its resource's timeline. The eventID is the event's workflow id.
func (s *Store) Has(ctx context.Context, source, resource, eventType, eventID string) (found bool, err error) {
	const query = `SELECT 1 FROM perch_timeline WHERE resource = $1 AND source = $2 AND type = $3 AND event_id = $4`
	scan := func(*sql.Rows) error {
		found = true
		return errStopScan
	}
	err = s.query(ctx, scan, query, resource, source, eventType, eventID)
	return found, err
}

// selectTimelineEvents also reads the log's record of an event that was recorded in bulk, which has its only body.
const selectTimelineEvents = `SELECT event_id, delivery_id, source, resource, type, occurred_at, received_at, body,
	CASE WHEN length(body) = 0 THEN (SELECT record FROM perch_events WHERE id = event_id AND is_bulk) END FROM perch_timeline`

// scanTimelineEvent reads a row of [selectTimelineEvents].
func (s *Store) scanTimelineEvent(rows *sql.Rows) (workflowID string, ev event.Event, err error) {
	var record []byte
	err = rows.Scan(&workflowID, &ev.ID, &ev.Source, &ev.Resource, &ev.Type, timeScanner{&ev.Time}, timeScanner{&ev.ReceivedAt}, &ev.Body, &record)
	if err != nil {
		return workflowID, ev, err
	}
	if record == nil {
		ev.Body, err = s.keys.Decrypt(ev.Body)
		return workflowID, ev, err
	}
	logged, _, err := s.log.openRecord(record)
	ev.Body = logged.Body
	return workflowID, ev, err
}
