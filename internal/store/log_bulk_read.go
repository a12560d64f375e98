package store

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// HasBulk reports whether any event had been recorded in bulk at the latest [Log.RefreshBulk]. It may be called on a nil log.
func (l *Log) HasBulk() bool { return l != nil && l.hasBulk.Load() }

// RefreshBulk finds out whether any node has recorded an event in bulk.
func (l *Log) RefreshBulk(ctx context.Context) error {
	if l.HasBulk() {
		return nil
	}
	var found bool
	err := l.store.query(ctx, scanInto(&found), `SELECT true FROM perch_events WHERE is_bulk ORDER BY received_at DESC LIMIT 1`)
	if found {
		l.hasBulk.Store(true)
	}
	return err
}

// BulkQuery selects events that were recorded in bulk. An event must match every field that is not empty.
type BulkQuery struct {
	Source string
	// Type is an event type, or a prefix followed by *.
	Type string
	// Resource is a resource's key. Events about its parts match too.
	Resource string
	// Handler is one whose group the event has joined.
	Handler      string
	Since, Until time.Time
	IDs          []string
}

// where returns the query as a WHERE clause, and appends its arguments.
func (q BulkQuery) where(args *[]any) string {
	conditions := []string{"is_bulk"}
	add := func(format string, values ...string) {
		conditions = append(conditions, fmt.Sprintf(format, appendArgs(args, values)))
	}
	if q.Source != "" {
		add(`source = %s`, q.Source)
	}
	if prefix, isPrefix := strings.CutSuffix(q.Type, "*"); isPrefix {
		add(fmt.Sprintf(`substr(type, 1, %d) = %%s`, utf8.RuneCountInString(prefix)), prefix)
	} else if q.Type != "" {
		add(`type = %s`, q.Type)
	}
	if q.Resource != "" {
		add(`id IN (SELECT event_id FROM perch_timeline WHERE resource IN (
			SELECT CAST(%[1]s AS text) UNION ALL SELECT resource FROM perch_resources WHERE parent = %[1]s))`, q.Resource)
	}
	if q.Handler != "" {
		add(`EXISTS (SELECT 1 FROM perch_members WHERE event_id = perch_events.id AND handler = %s AND workflow_id = event_id)`, q.Handler)
	}
	if len(q.IDs) > 0 {
		add(`id IN (%s)`, q.IDs...)
	}
	if !q.Since.IsZero() {
		conditions = append(conditions, `received_at >= `+appendArgs(args, []int64{q.Since.UnixMicro()}))
	}
	if !q.Until.IsZero() {
		conditions = append(conditions, `received_at <= `+appendArgs(args, []int64{q.Until.UnixMicro()}))
	}
	return ` WHERE ` + strings.Join(conditions, " AND ")
}

// BulkEvents returns up to limit of the selected events below a position, newest first. The rows cannot be opened.
func (l *Log) BulkEvents(ctx context.Context, q BulkQuery, below Position, limit int) ([]Logged, error) {
	args := []any{below.ReceivedAt, below.Seq, limit}
	// If only a few events can match, the sum keeps the database from reading all of them in order.
	receivedAt := `received_at`
	if q.Resource != "" || len(q.IDs) > 0 {
		receivedAt += ` + 0`
	}
	query := `SELECT received_at, seq, id, source, type, resource, is_bulk, NULL FROM perch_events` + q.where(&args) +
		` AND (` + receivedAt + `, seq) < ($1, $2) ORDER BY ` + receivedAt + ` DESC, seq DESC LIMIT $3`
	return l.readLogged(ctx, query, args...)
}

// CountBulk counts the selected events.
func (l *Log) CountBulk(ctx context.Context, q BulkQuery) (count int64, err error) {
	var args []any
	query := `SELECT count(*) FROM perch_events` + q.where(&args)
	err = l.store.query(ctx, scanInto(&count), query, args...)
	return count, err
}
