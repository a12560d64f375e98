package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text/timetext"
)

// Turn describes a handler's place in the queue of its key.
type Turn struct {
	Handler string `json:"handler"`
	// Key is cut to 200 bytes.
	Key string `json:"key"`
	// State is queued, running or blocked.
	State store.TurnState `json:"state"`
	// Behind is the id of the event or the group at the front of the queue, if that is another.
	Behind string `json:"behind,omitempty"`
	// Ahead counts all that go before this one.
	Ahead int64 `json:"ahead,omitempty"`
	// Summary says the same in a sentence, with the reason for any other delay.
	Summary string `json:"summary"`
}

// Membership describes what a grouping handler has done with an event.
type Membership struct {
	Handler string `json:"handler"`
	// Key is cut to 200 bytes. It is absent if the handler has none.
	Key string `json:"key,omitempty"`
	// Group is the id of the group's run. It is absent while the group is open.
	Group string `json:"group,omitempty"`
	// State is "open" or "skipped", or else says how the group's run has fared for this event.
	State plan.State `json:"state"`
	// Summary says the same in a sentence.
	Summary string `json:"summary"`
}

// stateOpen is the state of an event whose group has not closed.
const stateOpen plan.State = "open"

// addFlow adds the event's turns and groups or, for a group, its members. A store that is down only adds a note.
func (s *Service) addFlow(ctx context.Context, detail *Detail) {
	if s.Store == nil || !detail.mayHaveFlow() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	add := s.addMemberships
	if detail.IsGroup {
		add = s.addMembers
	}
	if err := cmp.Or(s.addTurns(ctx, detail), add(ctx, detail)); err != nil && detail.Note == "" {
		detail.Note = "its queues and groups cannot be shown: " + errorText(err)
	}
}

// mayHaveFlow reports whether the store needs to be asked about an event, which spares the others a wait if it is down.
func (d *Detail) mayHaveFlow() bool {
	isQueuedOrGrouped := func(h plan.HandlerReport) bool { return h.HasTurn || len(h.Steps) == 0 }
	hasNoReport := len(d.Handlers) == 0 && d.Note != ""
	wasRecordedInBulk := len(d.Skipped) == 1 && d.Skipped[0].Reason == store.ErrInBulk.Error()
	return d.IsGroup || hasNoReport || wasRecordedInBulk || slices.ContainsFunc(d.Handlers, isQueuedOrGrouped)
}

func (s *Service) addTurns(ctx context.Context, detail *Detail) error {
	turns, err := s.flow().TurnsOf(ctx, detail.ID)
	if err != nil {
		return err
	}
	for _, turn := range turns {
		queue, err := s.flow().QueueOf(ctx, turn)
		if err != nil {
			return err
		}
		described := Turn{Handler: turn.Handler, Key: turn.Key, State: turn.State}
		if turn.State == store.TurnQueued && queue.First.Run != turn.Run {
			described.Behind = queue.First.WorkflowID
			described.Ahead = queue.Ahead
		}
		if described.Summary, err = s.summarizeTurn(ctx, turn, queue); err != nil {
			return err
		}
		detail.Turns = append(detail.Turns, described)
	}
	return nil
}

func (s *Service) summarizeTurn(ctx context.Context, turn store.TurnInfo, queue store.QueueInfo) (string, error) {
	first := queue.First
	switch {
	case turn.State == store.TurnRunning:
		return fmt.Sprintf("It holds the key %q, with %d queued behind it.", turn.Key, queue.Queued), nil
	case turn.State == store.TurnBlocked:
		return fmt.Sprintf("It blocks the key %q, with %d queued behind it. Retry it, cancel it, or release the key.", turn.Key, queue.Queued), nil
	case first.Run != turn.Run:
		states := map[store.TurnState]string{store.TurnQueued: "is next", store.TurnRunning: "is running", store.TurnBlocked: "has failed"}
		return fmt.Sprintf("It waits for the key %q behind %s, which %s. It has %d ahead of it.", turn.Key, first.WorkflowID, states[first.State], queue.Ahead), nil
	case turn.ReadyAt.After(time.Now()):
		return fmt.Sprintf("It is next for the key %q, and is held until %s.", turn.Key, turn.ReadyAt.Format(time.RFC3339)), nil
	}
	definition, err := s.flow().Definition(ctx, turn.DefinitionID)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("It is next for the key %q.", turn.Key) + s.heldBackSentence(ctx, definition, turn.ReadyAt), nil
}

func (s *Service) heldBackSentence(ctx context.Context, definition *flow.Definition, dueAt time.Time) string {
	if reason := s.whyHeldBack(ctx, definition, dueAt); reason != "" {
		return " It is held back, because " + reason + "."
	}
	return ""
}

// membershipsOf returns the memberships of an event, or of one replay.
func (s *Service) membershipsOf(ctx context.Context, workflowID string) ([]store.Membership, error) {
	all, err := s.flow().MembershipsOf(ctx, originalOf(workflowID))
	return slices.DeleteFunc(all, func(m store.Membership) bool { return m.WorkflowID != workflowID }), err
}

// addMemberships adds an event's groups. A handler that has not used the event is shown as skipped.
func (s *Service) addMemberships(ctx context.Context, detail *Detail) error {
	memberships, err := s.membershipsOf(ctx, detail.ID)
	if err != nil {
		return err
	}
	for _, m := range memberships {
		described := Membership{Handler: m.Handler, Key: m.Key, Group: m.GroupID}
		switch reason := skipReasonOf(m); {
		case reason != "":
			described.State = plan.Skipped
			described.Summary = reason
		case m.State == store.MemberDone:
			described.State = plan.Done
			described.Summary = "Its group handled it, and has since been erased with another person's data."
		case m.GroupID != "":
			err = s.describeGrouped(ctx, m, &described)
		default:
			err = s.describeOpen(ctx, m, &described)
		}
		if err != nil {
			return err
		}
		if described.State == plan.Skipped {
			detail.Handlers = slices.DeleteFunc(detail.Handlers, func(h plan.HandlerReport) bool { return h.Name == m.Handler })
			detail.Skipped = append(detail.Skipped, plan.Skip{Handler: m.Handler, Reason: described.Summary})
		}
		detail.Groups = append(detail.Groups, described)
	}
	return nil
}

// skipReasonOf returns "" unless a member is in no group and no longer waits for one.
func skipReasonOf(m store.Membership) string {
	switch m.State {
	case store.MemberInCooldown:
		return "threshold: it happened within the cooldown of a run"
	case store.MemberTooLarge:
		return fmt.Sprintf("threshold: it was counted, but a group holds only the newest %d MiB", flow.MaxGroupBytes>>20)
	case store.MemberGroupErased:
		return "its group was erased with another person's data before it was done with this event; replay the event"
	case store.MemberCounted:
		if m.Definition == nil {
			return "threshold: it was not reached"
		}
		if g := m.Definition.Grouping; time.Since(m.Arrival) > g.Within {
			return fmt.Sprintf("threshold: there were fewer than %d events within %s", g.Size, timetext.FormatDuration(g.Within))
		}
	case store.MemberWaiting, store.MemberGrouped, store.MemberDone:
	}
	return ""
}

func (s *Service) describeOpen(ctx context.Context, m store.Membership, described *Membership) error {
	group, err := s.flow().OpenGroupOf(ctx, m)
	described.State = stateOpen
	described.Summary = fmt.Sprintf("It is in an open group of %d, which closes %s.", group.Size, m.Definition.Grouping)
	if !group.ClosesAt.IsZero() {
		described.Summary += fmt.Sprintf(" That is at %s if no other event comes.", group.ClosesAt.Format(time.RFC3339))
	}
	if m.State == store.MemberWaiting {
		described.Summary += s.heldBackSentence(ctx, m.Definition, cmp.Or(group.ClosesAt, m.Arrival))
	}
	return err
}

func (s *Service) describeGrouped(ctx context.Context, m store.Membership, described *Membership) error {
	described.State = plan.Pending
	described.Summary = "It joined " + m.GroupID + ", which is about to start."
	run, err := s.describe(ctx, m.GroupID)
	if isNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	group := Detail{Event: summarize(run.GetWorkflowExecutionInfo())}
	brief, cancel := context.WithTimeout(ctx, inlineQueryTimeout)
	defer cancel()
	_ = s.readReport(brief, run.GetWorkflowExecutionInfo(), &group.Report) // Without it, every member has the group's state.
	described.State = group.stateOfMember(m.Seq)
	described.Summary = fmt.Sprintf("It joined %s. Its state there is %s.", m.GroupID, described.State)
	if described.State == plan.Failed {
		described.Summary += " To run it again, retry the group."
	}
	if described.State == plan.Skipped {
		described.Summary = fmt.Sprintf("it joined %s, which was skipped (%s)", m.GroupID, group.Skipped[0].Reason)
	}
	return nil
}

// stateOfMember returns how a group's run has fared for one of its members.
func (d *Detail) stateOfMember(seq int64) plan.State {
	switch {
	case len(d.Skipped) > 0:
		return plan.Skipped
	case len(d.Handlers) == 0:
		return d.State
	}
	switch handler := d.Handlers[0]; {
	case handler.Members == nil || slices.Contains(handler.Members.Running, seq):
		if handler.State == plan.Queued || handler.State == plan.Stopped {
			return handler.State
		}
		return d.State
	case slices.Contains(handler.Members.Failed, seq):
		return plan.Failed
	}
	return plan.Done
}

// addMembers adds a group's key and its members, each with its state in the group.
func (s *Service) addMembers(ctx context.Context, detail *Detail) error {
	members, err := s.flow().Members(ctx, detail.ID, false)
	if err != nil {
		return err
	}
	for _, m := range members {
		detail.Members = append(detail.Members, Event{
			ID:         m.ID,
			Source:     m.Source,
			Type:       m.Type,
			State:      detail.stateOfMember(m.Seq),
			ReceivedAt: time.UnixMicro(m.ReceivedAt).UTC(),
			Resource:   m.Resource,
		})
	}
	detail.Key, err = s.flow().KeyOfGroup(ctx, detail.ID)
	return err
}

// newestMember returns what a group's expressions see as `event`.
func (s *Service) newestMember(ctx context.Context, groupID string) (event.Event, error) {
	if s.Store == nil {
		return event.Event{}, errNoFlow
	}
	members, err := s.flow().Members(ctx, groupID, false)
	if err != nil {
		return event.Event{}, err
	}
	if len(members) == 0 {
		return event.Event{}, notFoundf("%v", store.ErrNoGroup)
	}
	return s.loggedEvent(ctx, members[len(members)-1].ID)
}
