package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text/suggest"
)

// Replay runs one handler of the current config for an event again, from its
// first step, in a new workflow. An event that is still in the spool cannot be replayed.
func (s *Service) Replay(ctx context.Context, id string, req ActionRequest) (ActionResult, error) {
	result := ActionResult{ID: id}
	spooled, err := s.findSpooled(ctx, id)
	if err != nil {
		return result, err
	}
	if spooled != nil {
		return result, errNotStarted
	}

	cfg := s.Node.Config()
	handler := cfg.Handler(req.Handler)
	if handler == nil {
		hint := suggest.Hint(req.Handler, handlerNames(cfg))
		return result, invalidf("the config has no handler %q%s", req.Handler, hint)
	}
	summary, err := s.summary(ctx, id)
	if err != nil {
		return result, err
	}
	if summary.IsGroup {
		return result, conflictf("a group cannot be replayed; replay its events, which `perch events show` lists")
	}
	result.Skipped = handler.SourceOrTypeMismatch(summary.Source, summary.Type)
	if result.Skipped != "" {
		return result, nil
	}
	var ev event.Event
	if !req.DryRun || handler.If != "" {
		if ev, err = s.ReadEvent(ctx, id); err != nil {
			return result, err
		}
	}
	if result.Skipped = s.conditionMismatch(ctx, cfg, handler, ev); result.Skipped != "" {
		return result, nil
	}
	token := cmp.Or(req.Token, rand.Text())
	if req.DryRun {
		replayID := plan.ReplayID(cmp.Or(summary.ReplayOf, id), handler.Name, token)
		if result.Duplicate, err = s.Starter.Remembers(ctx, replayID); result.Duplicate {
			result.Replay = replayID
		}
		return result, err
	}

	result.Replay, err = s.Starter.Replay(ctx, ev, handler.Name, token)
	if errors.Is(err, event.ErrDuplicate) {
		result.Duplicate = true
		return result, nil
	}
	return result, err
}

// conditionMismatch returns the reason if the handler's `if` is false for the event. If that is not
// certain, it returns "", and the replay itself finds out.
func (s *Service) conditionMismatch(ctx context.Context, cfg *config.Config, handler *config.Handler, ev event.Event) string {
	source := cfg.Sources[ev.Source]
	if handler.If == "" || source == nil {
		return ""
	}
	ev, _, err := source.Track(ev)
	scope := plan.Scope{Now: time.Now()}
	if err == nil && ev.Resource != "" && s.Store != nil {
		scope.Resource, err = s.currentResource(ctx, source, ev.Resource)
	}
	if err != nil {
		return ""
	}
	reason, _ := handler.Mismatch(ev, expr.NewScope(ev, scope, nil)) // The replay fails with the same error.
	return reason
}

// currentResource returns a resource as a handler would see it now.
func (s *Service) currentResource(ctx context.Context, source *config.Source, key string) (*plan.Resource, error) {
	stored, err := s.Store.Resource(ctx, source.Name, key)
	if err != nil {
		return nil, err
	}
	firstAt, err := s.Store.FirstAt(ctx, source.Name, key)
	return &plan.Resource{Key: key, Status: source.Summarize(stored.Status, stored.Parts), Version: stored.Version, FirstAt: firstAt}, err
}
