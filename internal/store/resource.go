package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// ErrNotFound reports a resource of which no event is recorded.
var ErrNotFound = errors.New("no event about that resource is recorded")

// Resource is the standing of one resource.
type Resource struct {
	Key, Source string
	// Status is the resource's own. It is empty if no event has reported one.
	Status string
	// Version is the highest among the resource and its parts.
	Version int64
	// Parts counts the resource's parts by their status.
	Parts map[string]int
}

// Resource reads one resource, or gives [ErrNotFound].
func (s *Store) Resource(ctx context.Context, source, key string) (Resource, error) {
	resource := Resource{Key: key, Source: source, Parts: map[string]int{}}
	err := s.query(ctx, func(rows *sql.Rows) error {
		var (
			status  string
			parts   int
			version int64
		)
		err := rows.Scan(&status, &parts, &version)
		if resource.Version = max(resource.Version, version); parts == 0 {
			resource.Status = status
		} else {
			resource.Parts[status] = parts
		}
		return err
	}, `SELECT status, 0, version FROM perch_resources WHERE resource = $1 AND source = $2
	    UNION ALL
	    SELECT status, count(*), max(version) FROM perch_resources WHERE parent = $1 AND source = $2 GROUP BY status`, key, source)
	if err == nil && resource.Version == 0 {
		err = ErrNotFound
	}
	return resource, err
}

// Sources lists the sources that know a resource by this key.
func (s *Store) Sources(ctx context.Context, key string) (sources []string, err error) {
	err = s.query(ctx, func(rows *sql.Rows) error {
		sources = append(sources, "")
		return rows.Scan(&sources[len(sources)-1])
	}, `SELECT source FROM perch_resources WHERE resource = $1 UNION SELECT source FROM perch_resources WHERE parent = $1 ORDER BY 1`, key)
	return sources, err
}

// Parts lists up to limit parts of a resource, by key.
func (s *Store) Parts(ctx context.Context, source, key string, limit int) (parts []Resource, err error) {
	err = s.query(ctx, func(rows *sql.Rows) error {
		part := Resource{Source: source}
		err := rows.Scan(&part.Key, &part.Status, &part.Version)
		parts = append(parts, part)
		return err
	}, `SELECT resource, status, version FROM perch_resources WHERE parent = $1 AND source = $2 ORDER BY resource LIMIT $3`, key, source, limit)
	return parts, err
}

// Entry is one event in a timeline.
type Entry struct {
	// ID is the event's workflow id.
	ID       string `json:"id"`
	Resource string `json:"resource"`
	Type     string `json:"type"`
	// Status is the status that the event reported, if any.
	Status     string    `json:"status,omitempty"`
	Time       time.Time `json:"time,omitzero"`
	ReceivedAt time.Time `json:"received_at"`
}

const (
	// ofResource selects the timeline of resource $1 and its parts, in source $2.
	ofResource = `source = $2 AND resource IN (
		SELECT CAST($1 AS text) UNION ALL SELECT resource FROM perch_resources WHERE parent = $1 AND source = $2)`
	// inEventOrder never depends on arrival.
	inEventOrder = ` ORDER BY occurred_at NULLS FIRST, stage, event_id`
)

// Timeline lists the first events of a resource and its parts, by event time.
func (s *Store) Timeline(ctx context.Context, source, key string, limit int) (entries []Entry, err error) {
	err = s.query(ctx, func(rows *sql.Rows) error {
		var e Entry
		err := rows.Scan(&e.ID, &e.Resource, &e.Type, &e.Status, stamped{&e.Time}, stamped{&e.ReceivedAt})
		entries = append(entries, e)
		return err
	}, `SELECT event_id, resource, type, status, occurred_at, received_at FROM perch_timeline WHERE `+ofResource+inEventOrder+` LIMIT $3`, key, source, limit)
	return entries, err
}
