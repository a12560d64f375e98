package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/store"
)

// Release passes on the keys that a failed event or group holds. The event itself stays failed, and has to
// wait for its turn again if it is retried. With Force, a key is also taken from a handler that is running.
func (s *Service) Release(ctx context.Context, id string, req ActionRequest) (ActionResult, error) {
	result := ActionResult{ID: id}
	if err := s.checkHasFlow(ctx, id); err != nil {
		return result, err
	}
	turns, err := s.flow().TurnsOf(ctx, id)
	if err != nil {
		return result, err
	}
	turns = slices.DeleteFunc(turns, func(turn store.TurnInfo) bool { return req.Handler != "" && turn.Handler != req.Handler })
	if len(turns) == 0 {
		return result, conflictf("the event holds no key; `perch flow` lists the events and groups that do")
	}
	first := turns[0]
	if turns = slices.DeleteFunc(turns, func(turn store.TurnInfo) bool { return turn.State == store.TurnQueued }); len(turns) == 0 {
		queue, err := s.flow().QueueOf(ctx, first)
		return result, cmp.Or[error](err, conflictf("the event holds no key; it is queued, and the first in its queue is %s", queue.First.WorkflowID))
	}
	turns = slices.DeleteFunc(turns, func(turn store.TurnInfo) bool { return turn.State == store.TurnRunning && !req.Force })
	if len(turns) == 0 {
		return result, conflictf("the event is still running, so the next one would overlap it; cancel it, or release its key with --force")
	}
	if req.DryRun {
		return result, nil
	}
	for _, turn := range turns {
		left, err := s.flow().LeaveIfIn(ctx, turn.Run, turn.State)
		if err != nil {
			return result, err
		}
		if !left {
			return result, conflictf("the event has just been retried, or has ended")
		}
	}
	return result, nil
}

// CloseGroup closes the open group that an event is in, so that its handler runs now.
func (s *Service) CloseGroup(ctx context.Context, id string, req ActionRequest) (ActionResult, error) {
	result := ActionResult{ID: id}
	if err := s.checkHasFlow(ctx, id); err != nil {
		return result, err
	}
	memberships, err := s.membershipsOf(ctx, id)
	if err != nil {
		return result, err
	}
	memberships = slices.DeleteFunc(memberships, func(m store.Membership) bool {
		return m.Definition == nil || req.Handler != "" && m.Handler != req.Handler
	})
	switch {
	case len(memberships) == 0:
		return result, errNoOpenGroup
	case len(memberships) > 1:
		return result, conflictf("the event is in open groups of %s and %s; choose one with --handler", memberships[0].Handler, memberships[1].Handler)
	case req.DryRun:
		return result, nil
	}
	err = s.flow().CloseNow(ctx, memberships[0], time.Now())
	if errors.Is(err, store.ErrNoOpenGroup) {
		return result, errNoOpenGroup
	}
	return result, err
}

var errNoOpenGroup = conflictf("the event is in no open group; `perch flow` lists those that are")

// checkHasFlow fails if there is no store, or no such event.
func (s *Service) checkHasFlow(ctx context.Context, id string) error {
	if s.Store == nil {
		return errNoFlow
	}
	_, err := s.summary(ctx, id)
	return err
}

// groupHint names an event's group, for someone who has tried to act on the event itself. It returns "" if there is none.
func (s *Service) groupHint(ctx context.Context, id string) string {
	if s.Store == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	memberships, _ := s.membershipsOf(ctx, id) // The refusal is right without the hint.
	var groups []string
	for _, m := range memberships {
		if m.GroupID != "" {
			groups = append(groups, m.GroupID)
		}
	}
	if len(groups) == 0 {
		return ""
	}
	return ", or act on its group: " + strings.Join(groups, " or ")
}
