package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// Track returns what an event reports about its resource.
type Track func(event.Event) scheme.Change

// Erase deletes all that the store has under these workflow ids, which then are no longer pending.
// The lookups and recipients of their messages are made again from the events that remain.
func (l *Log) Erase(ctx context.Context, workflowIDs []string, track Track) error {
	l.flushAttempts()
	for chunk := range slices.Chunk(workflowIDs, idsPerStatement) {
		if err := l.store.flow.erase(ctx, chunk); err != nil {
			return err
		}
		if err := l.eraseSome(ctx, chunk, track); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) eraseSome(ctx context.Context, workflowIDs []string, track Track) error {
	var ids []any
	inIDs := ` IN (` + appendArgs(&ids, workflowIDs) + `)`

	// This reads the whole timeline, so it is done before the transaction.
	var resources []resourceKey
	scan := func(rows *sql.Rows) error {
		var r resourceKey
		err := rows.Scan(&r.source, &r.key)
		resources = append(resources, r)
		return err
	}
	if err := l.store.query(ctx, scan, `SELECT source, resource FROM perch_timeline WHERE event_id`+inIDs, ids...); err != nil {
		return err
	}

	return l.store.flow.transactOnKeys(ctx, func(tx *sql.Tx) error {
		logged, err := l.deleteEvents(ctx, tx, `id`+inIDs, ids...)
		if err != nil {
			return err
		}
		if err := l.eraseFromResources(ctx, tx, append(resources, logged...), workflowIDs, track); err != nil {
			return err
		}
		for _, statement := range []string{
			`DELETE FROM perch_attempts WHERE workflow_id`,
			`DELETE FROM perch_bodies WHERE workflow_id`,
			`DELETE FROM perch_waits WHERE workflow_id`,
			// The claim stays, so that another event with its value still does not run the handler.
			`UPDATE perch_once SET event_id = '(erased)' WHERE event_id`,
			`UPDATE perch_erased SET pending_id = NULL WHERE pending_id`,
		} {
			if _, err := tx.ExecContext(ctx, statement+inIDs, ids...); err != nil {
				return err
			}
		}
		return nil
	})
}

// eraseFromResources deletes events from the timelines of resources, with what was derived from them.
func (l *Log) eraseFromResources(ctx context.Context, tx *sql.Tx, resources []resourceKey, workflowIDs []string, track Track) error {
	resources = distinct(slices.DeleteFunc(resources, func(r resourceKey) bool { return r.key == "" }))
	if len(resources) == 0 {
		return nil
	}
	var args []any
	var keys []string
	// A recipient's key is that of its email, a slash, and its part. Any other key is a message's own, even with a slash.
	messages := slices.Clone(resources)
	for _, r := range resources {
		email, _, _ := strings.Cut(r.key, "/")
		messages = append(messages, resourceKey{r.source, email})
		keys = append(keys, "("+appendArgs(&args, []string{r.key, r.source})+")")
	}
	messages = distinct(messages)
	for _, message := range messages {
		if err := l.store.lockResource(ctx, tx, event.Event{Source: message.source, Resource: message.key}, ""); err != nil {
			return err
		}
	}
	for _, r := range resources {
		if err := eraseFromTimeline(ctx, tx, r, workflowIDs); err != nil {
			return err
		}
	}
	// The lookups have no index by resource, so they are read only once.
	statement := `DELETE FROM perch_lookups WHERE (resource, source) IN (VALUES ` + strings.Join(keys, ", ") + `)` //nolint:gosec // These are placeholders.
	if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
		return err
	}
	for _, message := range messages {
		if _, err := l.deleteRecipients(ctx, tx, `message = $1 AND source = $2`, message.key, message.source); err != nil {
			return err
		}
	}
	for _, r := range messages {
		if err := l.deriveAgain(ctx, tx, r, track); err != nil {
			return err
		}
	}
	return nil
}

func distinct(resources []resourceKey) []resourceKey {
	slices.SortFunc(resources, func(a, b resourceKey) int { return strings.Compare(a.source+" "+a.key, b.source+" "+b.key) })
	return slices.Compact(resources)
}

// eraseFromTimeline deletes events from a resource's timeline, and the resource itself if it has no others.
func eraseFromTimeline(ctx context.Context, tx *sql.Tx, r resourceKey, workflowIDs []string) error {
	const ofResource = ` WHERE resource = $1 AND source = $2`
	args := []any{r.key, r.source}
	statement := `DELETE FROM perch_timeline` + ofResource + ` AND event_id IN (` + appendArgs(&args, workflowIDs) + `)` //nolint:gosec // These are placeholders.
	if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
		return err
	}
	var version int64
	const deleteIfEmpty = `DELETE FROM perch_resources` + ofResource + ` AND NOT EXISTS (SELECT 1 FROM perch_timeline` + ofResource + `) RETURNING version`
	if err := queryOn(ctx, tx, scanInto(&version), deleteIfEmpty, r.key, r.source); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, raisePrunedVersion, version)
	return err
}

// deriveAgain adds the lookups and recipients of each event about a resource or its parts. That is safe to repeat.
func (l *Log) deriveAgain(ctx context.Context, tx *sql.Tx, r resourceKey, track Track) error {
	type tracked struct {
		ev     event.Event
		change scheme.Change
	}
	var remaining []tracked
	scan := func(rows *sql.Rows) error {
		_, ev, err := l.store.scanTimelineEvent(rows)
		if err == nil {
			change := track(ev)
			ev.Body = nil
			remaining = append(remaining, tracked{ev, change})
		}
		return ignoreMissingKey(err)
	}
	if err := queryOn(ctx, tx, scan, selectTimelineEvents+whereResourceOrParts, r.key, r.source); err != nil {
		return err
	}
	for _, t := range remaining {
		if err := l.store.insertLookups(ctx, tx, t.ev, t.change.Lookups); err != nil {
			return err
		}
		if err := l.updateRecipients(ctx, tx, t.ev, t.change, nil); err != nil {
			return err
		}
	}
	return nil
}
