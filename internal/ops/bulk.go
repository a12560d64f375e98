package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
)

// An event that was recorded in bulk is only in the log. It is done, as any event is once it has joined its groups.

// summarizeLogged returns what the log knows about an event. That includes the state only for a bulk event.
func summarizeLogged(row store.Logged) Event {
	ev := Event{ID: row.ID, Source: row.Source, Type: row.Type, Resource: row.Resource, ReceivedAt: time.UnixMicro(row.ReceivedAt).UTC()}
	if row.IsBulk {
		ev.State = plan.Done
		ev.Bulk = true
	}
	return ev
}

// bulkOriginal returns the row of the bulk event of which a workflow that is done was only a repeat, or nil.
func (s *Service) bulkOriginal(ctx context.Context, ev Event) *store.Logged {
	if !s.log().HasBulk() || ev.State != plan.Done {
		return nil
	}
	row, _ := s.log().Event(ctx, ev.ID) // Without the store, the workflow is shown.
	if row == nil || !row.IsBulk {
		return nil
	}
	return row
}

// loggedDetail describes an event that [Service.orLogged] has found. Its handlers are those whose groups it has joined.
func (s *Service) loggedDetail(ctx context.Context, row store.Logged) (Detail, error) {
	detail := Detail{Event: summarizeLogged(row), Note: "recorded in bulk, without a workflow of its own"}
	if !row.IsBulk {
		detail.State = plan.Done
		detail.Note = "its workflow is older than the retention period, but its group keeps the event"
	}
	detail.Handlers = []plan.HandlerReport{}
	err := s.addMemberships(ctx, &detail)
	for _, group := range detail.Groups {
		if group.State != plan.Skipped {
			detail.Handlers = append(detail.Handlers, plan.HandlerReport{Name: group.Handler, State: plan.Done, Steps: []plan.StepReport{}})
		}
	}
	return detail, err
}

// bulkQuery translates a valid filter, apart from its condition. It reports false if no bulk event can match.
func (s *Service) bulkQuery(f Filter, now time.Time) (q store.BulkQuery, mayMatch bool) {
	includesDone := f.State == "" || strings.Contains(f.State, string(plan.Done))
	if !s.log().HasBulk() || !includesDone || f.Cause != "" || f.ReplayOf != "" {
		return q, false
	}
	q = store.BulkQuery{Source: text.Key(f.Source), Type: text.Key(f.Type), Resource: text.Key(f.Resource), Handler: text.Key(f.Handler)}
	// A bulk event has no start but its receipt.
	for _, bound := range []string{f.Since, f.StartedSince} {
		if since, _, _ := f.parsePeriod(bound, now); bound != "" && since.After(q.Since) {
			q.Since = since
		}
	}
	if f.Until != "" {
		_, q.Until, _ = f.parsePeriod(f.Until, now)
	}
	return q, true
}

// bulkByID returns those of the events that are bulk events and match a filter, by their ids.
func (s *Service) bulkByID(ctx context.Context, filter Filter, ids []string) (map[string]Event, error) {
	found := map[string]Event{}
	q, mayMatch := s.bulkQuery(filter, time.Now())
	if !mayMatch {
		return found, nil
	}
	for q.IDs = range slices.Chunk(ids, idsPerQuery) {
		rows, err := s.log().BulkEvents(ctx, q, store.Newest, len(q.IDs))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found[row.ID] = summarizeLogged(row)
		}
	}
	return found, nil
}

// mergedCursorPrefix starts the cursor of a listing that has bulk events too. No other cursor has a dot.
const mergedCursorPrefix = "bulk."

// mergedCursor says where each of the two listings goes on.
type mergedCursor struct {
	Below store.Position `json:"below"`
	// Page is the cursor of Temporal's current page, and HasEnded says that there is none.
	Page     string `json:"page,omitempty"`
	HasEnded bool   `json:"has_ended,omitempty"`
	// ClosedBy is when the next workflow closed, once a page has been used only in part. A count would not
	// do, because the first page changes as events end. LastID may have closed at the same time.
	LastID   string    `json:"last_id,omitempty"`
	ClosedBy time.Time `json:"closed_by,omitzero"`
}

// hasShown reports whether an earlier page has come past this workflow.
func (c mergedCursor) hasShown(ev Event) bool {
	return !c.ClosedBy.IsZero() && (ev.closedAt.IsZero() || ev.closedAt.After(c.ClosedBy) || ev.ID == c.LastID)
}

// listMerged is [Service.listPage] with the bulk events among the finished ones, each at its time of receipt.
func (s *Service) listMerged(ctx context.Context, filter Filter, conditions []string, limit int, cursor string) (page Page, err error) {
	at := mergedCursor{Below: store.Newest}
	if err := decodeCursor(strings.TrimPrefix(cursor, mergedCursorPrefix), &at); err != nil {
		return page, err
	}
	var rows []store.Logged
	if q, mayMatch := s.bulkQuery(filter, time.Now()); mayMatch {
		if rows, err = s.log().BulkEvents(ctx, q, at.Below, limit+1); err != nil {
			return page, err
		}
	}

	page.Events = []Event{}
	// addRowsAfter adds the bulk events that were received after a time, and reports whether the page still has room.
	addRowsAfter := func(after time.Time) bool {
		for len(page.Events) < limit && len(rows) > 0 && time.UnixMicro(rows[0].ReceivedAt).After(after) {
			page.Events = append(page.Events, summarizeLogged(rows[0]))
			at.Below = rows[0].Position
			rows = rows[1:]
		}
		return len(page.Events) < limit
	}
	// One of Temporal's pages is enough. Its unfinished events come first, and so always fit.
	for !at.HasEnded && len(page.Events) == 0 {
		runs, err := s.listPage(ctx, filter, conditions, limit, at.Page)
		if err != nil {
			return page, err
		}
		for _, ev := range slices.DeleteFunc(runs.Events, at.hasShown) {
			if !ev.closedAt.IsZero() && !addRowsAfter(ev.closedAt) {
				at.ClosedBy = ev.closedAt
				page.Next = mergedCursorPrefix + encodeCursor(at)
				return page, nil
			}
			page.Events = append(page.Events, ev)
			at.LastID = ev.ID
		}
		at.Page = runs.Next
		at.HasEnded = runs.Next == ""
	}
	if at.HasEnded {
		addRowsAfter(time.Time{})
	}
	if !at.HasEnded || len(rows) > 0 {
		page.Next = mergedCursorPrefix + encodeCursor(at)
	}
	return page, nil
}
