package ops

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"go.temporal.io/api/serviceerror"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/search"
)

// WithEventID calls use with an id as a person has pasted it. If there is no such event, it tries the id
// as a sender's own, which is what the sender's dashboard shows, under the prefix of each source.
func WithEventID[T any](ctx context.Context, s *Service, pasted string, use func(context.Context, string) (T, error)) (T, error) {
	result, err := use(ctx, pasted)
	if !isNotFound(err) {
		return result, err
	}
	others := slices.DeleteFunc(s.idsFor(pasted), func(id string) bool { return id == pasted })
	events, searchErr := s.existingEvents(ctx, others)
	switch {
	case searchErr != nil:
		return result, searchErr
	case len(events) == 0:
		return result, err
	case len(events) > 1:
		var ids []string
		for _, ev := range events {
			ids = append(ids, ev.ID)
		}
		return result, conflictf("several sources have sent this id; name one of %s", strings.Join(ids, " and "))
	}
	return use(ctx, events[0].ID)
}

// idsFor returns the workflow ids that a pasted id may mean.
func (s *Service) idsFor(pasted string) []string {
	candidates := map[string]bool{}
	for _, id := range []string{strings.TrimSpace(pasted), search.Tidy(pasted)} {
		if id == "" {
			continue
		}
		if isPossibleID(id) {
			candidates[id] = true
		}
		for _, source := range s.Node.Config().Sources {
			candidates[event.Event{ID: id, IDPrefix: source.IDPrefix}.WorkflowID()] = true
		}
	}
	return slices.Sorted(maps.Keys(candidates))
}

// existingEvents returns those of the events that are in the spool, in Temporal, or were recorded in bulk.
func (s *Service) existingEvents(ctx context.Context, ids []string) ([]Event, error) {
	events := []Event{}
	for _, id := range ids {
		spooled, err := s.findSpooled(ctx, id)
		if err != nil {
			return events, err
		}
		if spooled != nil {
			events = append(events, spooledDetail(*spooled).Event)
			continue
		}
		ev, err := s.summary(ctx, id)
		if err == nil {
			events = append(events, ev)
		} else if !isNotFound(err) {
			return events, err
		}
	}
	return events, nil
}

func isNotFound(err error) bool {
	_, notInTemporal := errors.AsType[*serviceerror.NotFound](err)
	rejected, isRejected := errors.AsType[*Error](err)
	return notInTemporal || isRejected && rejected.Status == http.StatusNotFound
}
