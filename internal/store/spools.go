package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/perch/perch/internal/text/glob"
)

// A wait must not time out while the event that it waits for may still be in
// some node's spool. Each node therefore reports how far its spool has drained.

// spoolReportTTL is how long a spool's last report can delay the timeouts of
// waits. After that, the spool's node is assumed to be lost.
const spoolReportTTL = time.Hour

// startsReportTTL is the same for a node that has no event on its own disk.
const startsReportTTL = 15 * time.Second

// ReportSpool tells the other nodes that the named spool holds no event that was
// received before clearUntil. It replaces that spool's previous report.
func (s *Store) ReportSpool(ctx context.Context, name string, clearUntil time.Time) error {
	return s.saveReport(ctx, name, clearUntil, time.Now())
}

// ReportStarts is [Store.ReportSpool] for a node whose events are all in Temporal, which may
// not list them yet. No event is lost with such a node, so its report lasts only 15 seconds.
func (s *Store) ReportStarts(ctx context.Context, name string, clearUntil time.Time) error {
	// An earlier date makes the report expire sooner for every version of Perch that reads it.
	return s.saveReport(ctx, name, clearUntil, time.Now().Add(startsReportTTL-spoolReportTTL))
}

func (s *Store) saveReport(ctx context.Context, name string, clearUntil, reportedAt time.Time) error {
	_, err := s.exec(ctx, `
		INSERT INTO perch_spools (name, clear_until, reported_at) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET clear_until = $2, reported_at = $3`,
		name, timeArg(clearUntil), timeArg(reportedAt))
	return err
}

// ForgetSpool deletes a spool's report. Call it when a node stops with an empty
// spool, so that the report does not delay the timeouts of waits.
func (s *Store) ForgetSpool(ctx context.Context, name string) error {
	_, err := s.exec(ctx, `DELETE FROM perch_spools WHERE name = $1`, name)
	return err
}

// SpoolBehind returns the name of a spool that may still hold an event received at
// or before the given time, or "" if there is none. It ignores reports that are
// more than an hour old.
func (s *Store) SpoolBehind(ctx context.Context, at time.Time) (name string, err error) {
	const query = `SELECT name FROM perch_spools WHERE clear_until <= $1 AND reported_at > $2 LIMIT 1`
	oldestReport := time.Now().Add(-spoolReportTTL)
	err = s.query(ctx, scanInto(&name), query, timeArg(at), timeArg(oldestReport))
	return name, err
}

// NodesBehind lists the nodes with a spool that may still hold an event received at or before
// the given time, however long ago they reported.
func (l *Log) NodesBehind(ctx context.Context, at time.Time) (names []string, err error) {
	// A spool's name ends in its folder's path, and that of a node without one ends in its port.
	const query = `SELECT name FROM perch_spools WHERE clear_until <= $1 AND (name LIKE '%/%' OR name LIKE $2 ESCAPE '!') ORDER BY name`
	err = l.store.query(ctx, scanAll(&names), query, timeArg(at), `%\%`)
	return names, err
}

// SpoolProgress says how far a node's events have come. Every event that it acknowledged before Until
// has left it, except for the classes that are behind.
type SpoolProgress struct {
	Until  time.Time       `json:"until"`
	Behind []ClassProgress `json:"behind,omitempty"`
}

// ClassProgress says that the events of a class have left a spool only if they were acknowledged before Until.
type ClassProgress struct {
	// Source is empty if it is not known.
	Source    string    `json:"source"`
	Type      string    `json:"type"`
	IsAnyType bool      `json:"is_any_type,omitempty"`
	Until     time.Time `json:"until"`
}

// UntilFor returns the time before which the events of a source, or of any if that is empty,
// have all left. The types may contain the wildcard "*".
func (p SpoolProgress) UntilFor(source string, types ...string) time.Time {
	until := p.Until
	for _, class := range p.Behind {
		hasSource := source == "" || class.Source == "" || class.Source == source
		if class.Until.Before(until) && hasSource && (class.IsAnyType || glob.MatchAny(types, class.Type)) {
			until = class.Until
		}
	}
	return until
}

// ReportProgress is [Store.ReportSpool] with the progress of each class. An older Perch reads only that of the slowest.
func (l *Log) ReportProgress(ctx context.Context, name string, progress SpoolProgress) error {
	encoded, _ := json.Marshal(progress) // Its times are in range.
	_, err := l.store.exec(ctx, `
		INSERT INTO perch_spools (name, clear_until, reported_at, progress) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET clear_until = $2, reported_at = $3, progress = $4`,
		name, timeArg(progress.UntilFor("", "*")), timeArg(time.Now()), encoded)
	return err
}

// SlowestSpool returns the node that is furthest behind with the events of a source and types, as
// in [SpoolProgress.UntilFor], and how far it has come. The name is empty if no node has reported.
func (l *Log) SlowestSpool(ctx context.Context, source string, types []string) (slowest string, until time.Time, err error) {
	scan := func(rows *sql.Rows) error {
		var name string
		var clearUntil time.Time
		var encoded []byte
		if err := rows.Scan(&name, timeScanner{&clearUntil}, &encoded); err != nil {
			return err
		}
		// An older Perch writes no progress, or leaves an earlier one, which is still true.
		var progress SpoolProgress
		if json.Unmarshal(encoded, &progress) == nil && progress.UntilFor(source, types...).After(clearUntil) {
			clearUntil = progress.UntilFor(source, types...)
		}
		if slowest == "" || clearUntil.Before(until) {
			slowest = name
			until = clearUntil
		}
		return nil
	}
	const query = `SELECT name, clear_until, progress FROM perch_spools WHERE reported_at > $1`
	err = l.store.query(ctx, scan, query, timeArg(time.Now().Add(-spoolReportTTL)))
	return slowest, until, err
}
