package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// ErrNotFound means that no event is recorded about a resource or any of its parts.
var ErrNotFound = errors.New("no event about that resource is recorded")

// Resource is the current state of one resource.
type Resource struct {
	// Key identifies the resource within Source.
	Key, Source string
	// Status is the status of the resource itself, not of its parts. It is empty
	// if no event has reported one.
	Status string
	// Version grows with each recorded event. It is the highest version among the
	// resource and its parts.
	Version int64
	// Parts maps each status to the number of the resource's parts that have it.
	Parts map[string]int
}

// Resource returns the state of one resource, or [ErrNotFound].
func (s *Store) Resource(ctx context.Context, source, key string) (Resource, error) {
	// The resource's own row has a count of 0. Each other row counts the parts that have one status.
	const query = `
		SELECT status, 0, version FROM perch_resources WHERE resource = $1 AND source = $2
		UNION ALL
		SELECT status, count(*), max(version) FROM perch_resources WHERE parent = $1 AND source = $2 GROUP BY status`
	resource := Resource{Key: key, Source: source, Parts: map[string]int{}}
	scan := func(rows *sql.Rows) error {
		var (
			status    string
			partCount int
			version   int64
		)
		if err := rows.Scan(&status, &partCount, &version); err != nil {
			return err
		}
		resource.Version = max(resource.Version, version)
		if partCount == 0 {
			resource.Status = status
		} else {
			resource.Parts[status] = partCount
		}
		return nil
	}
	if err := s.query(ctx, scan, query, key, source); err != nil {
		return resource, err
	}
	if resource.Version == 0 {
		return resource, ErrNotFound
	}
	return resource, nil
}

// FirstAt returns the time of the earliest event about a resource or its parts. An event
// that has no time counts from its receipt. The result is zero if there is no event.
func (s *Store) FirstAt(ctx context.Context, source, key string) (first time.Time, err error) {
	const query = `SELECT min(coalesce(occurred_at, received_at)) FROM perch_timeline` + whereResourceOrParts
	err = s.query(ctx, scanInto(timeScanner{&first}), query, key, source)
	return first, err
}

// Sources lists, in order of name, the sources that have a resource with this key or a part of one.
func (s *Store) Sources(ctx context.Context, key string) (sources []string, err error) {
	const query = `
		SELECT source FROM perch_resources WHERE resource = $1
		UNION
		SELECT source FROM perch_resources WHERE parent = $1
		ORDER BY 1`
	scan := func(rows *sql.Rows) error {
		var source string
		if err := rows.Scan(&source); err != nil {
			return err
		}
		sources = append(sources, source)
		return nil
	}
	err = s.query(ctx, scan, query, key)
	return sources, err
}

// Parts lists up to limit parts of a resource, in order of key.
func (s *Store) Parts(ctx context.Context, source, key string, limit int) (parts []Resource, err error) {
	const query = `
		SELECT resource, status, version FROM perch_resources
		WHERE parent = $1 AND source = $2
		ORDER BY resource LIMIT $3`
	scan := func(rows *sql.Rows) error {
		part := Resource{Source: source}
		if err := rows.Scan(&part.Key, &part.Status, &part.Version); err != nil {
			return err
		}
		parts = append(parts, part)
		return nil
	}
	err = s.query(ctx, scan, query, key, source, limit)
	return parts, err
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
