package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/search"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
)

const (
	// maxWalked limits the events that one search reads in order to find its page of messages.
	maxWalked = 2000
	// stateTimeout is how long a search waits for Temporal to give the states of its events.
	stateTimeout = 2 * time.Second
	// recipientsShown is how many of a message's recipients a search result names.
	recipientsShown = 3
)

// Matches is one page of what a search has found.
type Matches struct {
	// Matches lists the messages and other resources, by their newest event that has the value, newest first.
	Matches []store.Match `json:"matches"`
	// Events lists the events, newest first. One has no state if Temporal does not list it.
	Events []Event `json:"events"`
	// Truncated is true if there are more matches than the limit.
	Truncated bool `json:"truncated,omitempty"`
	// Next is the cursor of the next page of both lists. It is empty on the last page.
	Next string `json:"next,omitempty"`
	// Note says why results may be missing.
	Note string `json:"note,omitempty"`
}

// searchState says below which position each list goes on. The zero position ends a list.
type searchState struct {
	Matches store.Position `json:"matches"`
	Events  store.Position `json:"events"`
}

// Find returns up to limit events and up to limit resources that have a value, as a person has
// typed it. That may be an event's id, a resource, an address, a phone number or an id from the body.
func (s *Service) Find(ctx context.Context, value string, limit int, cursor string) (found Matches, err error) {
	state := searchState{Matches: store.Newest, Events: store.Newest}
	if err := cmp.Or(checkLimit(limit, MaxPage), decodeCursor(cursor, &state)); err != nil {
		return found, err
	}
	found = Matches{Matches: []store.Match{}, Events: []Event{}}
	if s.Store == nil {
		if found.Events, err = s.findUnlogged(ctx, value); err == nil && len(found.Events) == 0 {
			err = errNoStore
		}
		return found, err
	}

	terms := search.Query(value)
	var byID []store.Logged
	if cursor == "" {
		if byID, err = s.findLoggedByID(ctx, value); err != nil {
			return found, err
		}
	}
	if found.Events, err = s.findEvents(ctx, terms, byID, limit, &state.Events); err != nil {
		return found, err
	}
	if found.Matches, err = s.findMessages(ctx, terms, byID, limit, &state.Matches); err != nil {
		return found, err
	}
	found.Truncated = state.Matches != store.Position{}
	if state != (searchState{}) {
		found.Next = encodeCursor(state)
	}
	found.Note = s.noteIfBackfilling(ctx)
	if cursor == "" && len(found.Events) == 0 {
		// The log does not have an event that has not been planned, a replay, or all that an older Perch has recorded.
		found.Events, _ = s.findUnlogged(ctx, value) // Without Temporal, the log's answer must do.
		found.Matches, err = s.findInLookups(ctx, value, limit+1)
		found.Matches, found.Truncated = truncate(found.Matches, limit)
		if s.Spool != nil && s.Spool.Stats().Depth > 0 && found.Note == "" {
			found.Note = "events that are still in the spool can be found only by their ids"
		}
	}
	return found, err
}

// findLoggedByID returns the events that have the value as their id, with or without their source's prefix.
func (s *Service) findLoggedByID(ctx context.Context, value string) (rows []store.Logged, err error) {
	for _, id := range s.idsFor(value) {
		row, err := s.log().Event(ctx, id)
		if err != nil {
			return nil, err
		}
		if row != nil {
			rows = append(rows, *row)
		}
	}
	return rows, nil
}

// findUnlogged is like [Service.findLoggedByID], but looks in the spool and in Temporal.
func (s *Service) findUnlogged(ctx context.Context, value string) ([]Event, error) {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	return s.existingEvents(ctx, s.idsFor(value))
}

// findEvents returns the events that were found by their id, and then the next page of those with a term.
func (s *Service) findEvents(ctx context.Context, terms []string, byID []store.Logged, limit int, below *store.Position) ([]Event, error) {
	rows, err := s.log().Find(ctx, terms, *below, limit+1)
	if err != nil {
		return nil, err
	}
	*below = store.Position{}
	rows, more := truncate(rows, limit)
	if more {
		*below = rows[limit-1].Position
	}
	rows = slices.Concat(byID, rows)
	var ids []string
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	listed, _ := s.listByID(ctx, ids) // Without Temporal, the events are shown without their states.

	events := []Event{}
	for i, row := range rows {
		if slices.Index(ids, row.ID) == i {
			events = append(events, cmp.Or(listed[row.ID], summarizeLogged(row)))
		}
	}
	return events, nil
}

// findMessages returns the next resources that have an event with a term, each once.
func (s *Service) findMessages(
	ctx context.Context, terms []string, byID []store.Logged, limit int, below *store.Position,
) ([]store.Match, error) {
	pageStart := *below
	matches := []store.Match{}
	seen := map[[2]string]bool{}
	// add reports false if the page has no room for the row's resource.
	add := func(row store.Logged) (hasRoom bool, err error) {
		key := [2]string{row.Source, row.Resource}
		if row.Resource == "" || seen[key] {
			return true, nil
		}
		seen[key] = true
		if pageStart != store.Newest {
			if onEarlierPage, err := s.log().WasFound(ctx, terms, row, pageStart); onEarlierPage || err != nil {
				return true, err
			}
		}
		if len(matches) >= limit {
			return false, nil
		}
		match, err := s.describeMatch(ctx, row.Source, row.Resource, row.ID)
		if err == nil {
			matches = append(matches, match)
		}
		return true, ignorePruned(err)
	}
	for _, row := range byID {
		if _, err := add(row); err != nil {
			return nil, err
		}
	}

	// A message has a few events, so one batch usually fills the page.
	batchSize := 5 * limit
	for walked := 0; walked < maxWalked; walked += batchSize {
		rows, err := s.log().Find(ctx, terms, *below, batchSize)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if hasRoom, err := add(row); !hasRoom || err != nil {
				return matches, err
			}
			*below = row.Position
		}
		if len(rows) < batchSize {
			*below = store.Position{}
			break
		}
	}
	return matches, nil
}

// findInLookups searches the index that every version of Perch writes. It has no pages.
func (s *Service) findInLookups(ctx context.Context, value string, limit int) ([]store.Match, error) {
	found, err := s.Store.Find(ctx, value, limit)
	matches := []store.Match{}
	for i := 0; i < len(found) && err == nil; i++ {
		var match store.Match
		if match, err = s.describeMatch(ctx, found[i].Source, found[i].Resource, ""); err == nil {
			matches = append(matches, match)
		}
		err = ignorePruned(err)
	}
	return matches, err
}

func ignorePruned(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// describeMatch returns enough about a resource to tell it from others. The metadata is that of one of its events.
func (s *Service) describeMatch(ctx context.Context, source, key, eventID string) (match store.Match, err error) {
	resource, err := s.Store.Resource(ctx, source, key)
	if err != nil {
		return match, err
	}
	match = store.Match{Resource: key, Source: source, Status: resource.Status}
	if configured := s.Node.Config().Sources[source]; configured != nil {
		match.Status = configured.Summarize(resource.Status, resource.Parts)
	}
	if match.UpdatedAt, err = s.log().UpdatedAt(ctx, source, key); err != nil {
		return match, err
	}
	recipients, err := s.recipientsOf(ctx, source, key, recipientsShown+1)
	var addresses []string
	for _, recipient := range recipients {
		addresses = append(addresses, recipient.Address)
		match.Reason = cmp.Or(match.Reason, recipient.Reason)
	}
	if len(addresses) > recipientsShown {
		addresses[recipientsShown] = "…"
	}
	match.Recipient = strings.Join(addresses, ", ")

	// A match is still shown if its event cannot be read.
	if row, _ := s.log().Event(ctx, eventID); row != nil {
		if ev, err := s.log().Open(ctx, *row); err == nil {
			match.Metadata = s.metadataOf(ev, addresses)
		}
	}
	return match, err
}

// metadataOf lists the values by which an event's resource is found, apart from those that are shown already.
func (s *Service) metadataOf(ev event.Event, shown []string) string {
	_, change := s.track(ev)
	values := slices.DeleteFunc(change.Lookups, func(value string) bool { return slices.Contains(shown, value) })
	return text.Clean(strings.Join(values, ", "), text.MaxKey)
}
