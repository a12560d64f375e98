package ops

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

const (
	// scanTime is how long one request scans before it returns what it has found. The client
	// shows the progress, and stops the scan by asking for no more.
	scanTime = 500 * time.Millisecond
	// scanBatchSize is how many events are read from the log at once.
	scanBatchSize = 500
)

// Scan is the progress of a listing with a condition, from its first page up to this one.
type Scan struct {
	// Scanned counts the events that have been looked at, and Total is about how many there are.
	Scanned int64 `json:"scanned"`
	Total   int64 `json:"total"`
	// Errors counts the events for which the condition could not be evaluated. They do not match.
	Errors int64 `json:"errors,omitempty"`
	// FirstError is the first of those errors.
	FirstError string `json:"first_error,omitempty"`
	// Note says why events may be missing.
	Note string `json:"note,omitempty"`
}

// scanState is what the cursor of a scan holds.
type scanState struct {
	Scan Scan `json:"scan"`
	// Below is where a scan of the log goes on, and Cursor is where one of Temporal's listing does.
	Below  store.Position `json:"below"`
	Cursor string         `json:"cursor,omitempty"`
}

// scanner tests events against a filter's condition, for one request.
type scanner struct {
	*Service
	scanState
	filter Filter
	// conditions are the filter's other fields, in Temporal's query language.
	conditions []string
	where      *expr.Filter
	now        time.Time
	since      time.Time
}

// scanEvents is [Service.ListEvents] for a filter that has a condition.
//
// It goes through the log, and asks Temporal only about the events that match. If the other
// fields select few events, or there is no log, it goes through Temporal's listing instead.
func (s *Service) scanEvents(ctx context.Context, filter Filter, conditions []string, limit int, cursor string) (Page, error) {
	sc := &scanner{Service: s, filter: filter, conditions: conditions, now: time.Now()}
	sc.where, _ = expr.NewFilter(filter.Where) // The filter has been validated.
	sc.since, _, _ = filter.parsePeriod(filter.Since, sc.now)
	if err := decodeCursor(cursor, &sc.scanState); err != nil {
		return Page{}, err
	}
	begin, next := sc.beginLog, sc.nextFromLog
	if s.Store == nil || filter.selectsFew() {
		begin, next = sc.beginListing, sc.nextFromListing
	}
	if cursor == "" {
		if err := begin(ctx); err != nil {
			return Page{}, err
		}
	}

	page := Page{Events: []Event{}, Scan: &sc.Scan}
	for len(page.Events) < limit && time.Since(sc.now) < scanTime || page.Next == "" {
		found, more, err := next(ctx, limit-len(page.Events))
		if err != nil {
			return Page{}, err
		}
		page.Events = append(page.Events, found...)
		sc.Scan.Total = max(sc.Scan.Total, sc.Scan.Scanned)
		if !more {
			sc.Scan.Total = sc.Scan.Scanned
			page.Next = ""
			break
		}
		page.Next = encodeCursor(sc.scanState)
	}
	return page, nil
}

// selectsFew reports whether the filter leaves out the bulk of events, which are done.
func (f *Filter) selectsFew() bool {
	leavesOutDone := f.State != "" && !strings.Contains(f.State, string(plan.Done))
	return leavesOutDone || f.Cause != "" || f.StartedSince != "" || f.ReplayOf != ""
}

// verdict is the result of the condition for one event.
type verdict struct {
	isTested, matches bool
	// err says why the condition could not be evaluated.
	err error
}

// testAll evaluates the condition for n events, on several processors. The function read returns false for
// one that is left out. Once ctx has ended, it tests only the first, so that a slow condition can be stopped.
func (sc *scanner) testAll(ctx context.Context, n int, read func(i int) (event.Event, bool, error)) ([]verdict, error) {
	verdicts := make([]verdict, n)
	return verdicts, inParallel(n, func(i int) error {
		if i > 0 && ctx.Err() != nil {
			return nil //nolint:nilerr // The verdict says that the event was not tested.
		}
		verdicts[i].isTested = true
		ev, wanted, err := read(i)
		switch {
		case isUnreadable(err):
			verdicts[i].err = err
		case err != nil:
			return err
		case wanted:
			verdicts[i].matches, verdicts[i].err = sc.where.Matches(ev, sc.now)
		}
		return nil
	})
}

// maxScanWorkers limits the large bodies that a scan holds at once.
const maxScanWorkers = 4

// inParallel calls work for each number below n, on several processors.
func inParallel(n int, work func(i int) error) error {
	var workers errgroup.Group
	count := min(runtime.GOMAXPROCS(0), maxScanWorkers)
	for first := range count {
		workers.Go(func() (err error) {
			for i := first; i < n && err == nil; i += count {
				err = work(i)
			}
			return err
		})
	}
	return workers.Wait()
}

// count adds a verdict to the progress, and reports whether its event matches.
func (sc *scanner) count(v verdict) bool {
	sc.Scan.Scanned++
	if v.err != nil {
		sc.Scan.Errors++
		sc.Scan.FirstError = cmp.Or(sc.Scan.FirstError, errorText(v.err))
	}
	return v.matches
}

func (sc *scanner) beginListing(ctx context.Context) (err error) {
	sc.Scan.Total, err = sc.countWhere(ctx, sc.conditions...)
	return err
}

func (sc *scanner) nextFromListing(ctx context.Context, limit int) (found []Event, more bool, err error) {
	page, err := sc.listAny(ctx, sc.filter, sc.conditions, limit, sc.Cursor)
	if err != nil {
		return nil, false, err
	}
	verdicts, err := sc.testAll(ctx, len(page.Events), func(i int) (event.Event, bool, error) {
		ev, err := sc.loggedEvent(ctx, page.Events[i].ID)
		return ev, true, err
	})
	for i, v := range verdicts {
		if sc.count(v) {
			found = append(found, page.Events[i])
		}
	}
	sc.Cursor = page.Next
	return found, page.Next != "", cmp.Or(err, ctx.Err())
}

func (sc *scanner) beginLog(ctx context.Context) (err error) {
	sc.Below = store.Newest
	if sc.filter.Until != "" {
		_, until, _ := sc.filter.parsePeriod(sc.filter.Until, sc.now)
		sc.Below = store.Until(until)
	}
	sc.Scan.Note = sc.noteIfBackfilling(ctx)
	sc.Scan.Total, err = sc.log().Count(ctx, sc.Below, sc.since)
	return err
}

func (sc *scanner) nextFromLog(ctx context.Context, limit int) (found []Event, more bool, err error) {
	rows, err := sc.log().Events(ctx, sc.Below, sc.since, scanBatchSize)
	if err != nil || len(rows) == 0 {
		return nil, false, err
	}
	brief, cancel := context.WithTimeout(ctx, scanTime)
	defer cancel()
	verdicts, err := sc.testAll(brief, len(rows), func(i int) (event.Event, bool, error) {
		if row := rows[i]; !sc.filter.matchesKeys(row.Type, row.Source, row.Resource) {
			return event.Event{}, false, nil
		}
		ev, err := sc.log().Open(ctx, rows[i])
		return ev, true, err
	})
	if err != nil {
		return nil, false, err
	}
	var ids, withWorkflow []string
	for i := 0; i < len(rows) && verdicts[i].isTested && len(ids) < limit; i++ {
		sc.Below = rows[i].Position
		if sc.count(verdicts[i]) {
			ids = append(ids, rows[i].ID)
			if !rows[i].IsBulk {
				withWorkflow = append(withWorkflow, rows[i].ID)
			}
		}
	}
	bulk, err := sc.bulkByID(ctx, sc.filter, ids)
	if err != nil {
		return nil, false, err
	}
	listed, err := sc.listByID(ctx, withWorkflow, sc.conditions...)
	for _, id := range ids {
		if ev := cmp.Or(listed[id], bulk[id]); ev.ID != "" {
			found = append(found, ev)
		}
	}
	return found, true, err
}

// listByID returns those of the events that Temporal lists and that meet the conditions, by their ids.
func (s *Service) listByID(ctx context.Context, ids []string, conditions ...string) (map[string]Event, error) {
	listed := map[string]Event{}
	for some := range slices.Chunk(ids, idsPerQuery) {
		runs, err := s.listAll(ctx, s.visibilityQuery(append([]string{visibility.OneOf("WorkflowId", some)}, conditions...)...))
		if err != nil {
			return nil, err
		}
		events, err := s.summarizeAll(ctx, runs)
		if err != nil {
			return nil, err
		}
		for _, ev := range events {
			listed[ev.ID] = ev
		}
	}
	return listed, nil
}
