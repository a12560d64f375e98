package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/search"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/scheme"
)

const (
	// ErasedRefreshInterval is how often each node reads the digests of erased ids.
	ErasedRefreshInterval = time.Second
	// deletionTimeout is how long Temporal is given to delete the workflows. A stock server
	// does not delete a workflow until about a minute after it has closed.
	deletionTimeout      = 5 * time.Minute
	deletionPollInterval = 500 * time.Millisecond
)

// EraseRequest asks to remove every event that holds an address, a phone number or an id.
type EraseRequest struct {
	Value string `json:"value"`
	// DryRun lists what would be removed, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Cancel also ends and removes the events that have not finished.
	Cancel bool `json:"cancel,omitempty"`
}

// Erasure is the outcome of an erasure, or of its dry run.
type Erasure struct {
	// Erased lists the events that were removed, with all that belongs to them.
	Erased []ErasedEvent `json:"erased"`
	// Left lists the events that were left because they have not finished.
	Left []ErasedEvent `json:"left"`
	// Interrupted lists other people's events whose group is erased before it is done with them. They have to be replayed.
	Interrupted []Event `json:"interrupted,omitempty"`
	// Copies counts the attempts and stored outputs that were removed from events which stay.
	Copies int `json:"copies"`
	// Unreached says where the value may still be, apart from the events that were left.
	Unreached []string `json:"unreached,omitempty"`
	// Note says what is still to happen by itself.
	Note string `json:"note,omitempty"`
}

// ErasedEvent is an event that an erasure has found.
type ErasedEvent struct {
	Event
	// HoldsCopy says that the value is not in the event itself, but in what one of its steps received.
	HoldsCopy bool `json:"holds_copy,omitempty"`
}

// Erase removes every event that holds a value from Temporal, the store and the spool. If it is
// interrupted, [Service.FinishErasures] or another call does the rest. It may take minutes.
func (s *Service) Erase(ctx context.Context, req EraseRequest) (Erasure, error) {
	if s.Store == nil {
		return Erasure{}, conflictf("erasing needs a store, in which Perch remembers the ids; start it with --store")
	}
	value, err := search.NewMatcher(req.Value)
	if err != nil {
		return Erasure{}, invalidf("%v", err)
	}
	s.eraseMu.Lock()
	defer s.eraseMu.Unlock()

	found, err := s.findHolders(ctx, value)
	if err != nil {
		return Erasure{}, err
	}
	p := found.decide(req.Cancel)
	if req.DryRun {
		return p.Erasure, nil
	}
	if err := s.carryOut(ctx, value, &p); err != nil {
		return Erasure{}, Errorf(http.StatusServiceUnavailable, "the erasure has not finished; run it again: %v", err)
	}
	return p.Erasure, nil
}

// erasePlan is what an erasure is to do.
type erasePlan struct {
	Erasure
	// workflowIDs lists the erased events, and their replays and children.
	workflowIDs []string
	copies      []store.Copy
	// leftIDs lists the events that are left.
	leftIDs []string
	// finishedGroups and runningGroups list the groups that lose some members. The latter may have logged attempts since the search.
	finishedGroups, runningGroups []string
	// doneMembers lists the events that an erased group has handled, by the group's id.
	doneMembers map[string][]string
}

// decide sorts the events into those that are removed, those that are left, and those that lose only their copies.
func (h *holders) decide(cancel bool) erasePlan {
	p := erasePlan{Erasure: Erasure{Erased: []ErasedEvent{}, Left: []ErasedEvent{}, Unreached: h.unreached}, doneMembers: map[string][]string{}}
	for _, found := range h.newestFirst() {
		isKept := found.HoldsCopy && h.keepsOthers
		switch {
		case found.keepsAMember(cancel):
			p.leftIDs = append(p.leftIDs, found.ID)
		case found.canGoOnWithoutErased():
			p.copies = append(p.copies, found.copies...)
			if !found.isUnfinished {
				p.finishedGroups = append(p.finishedGroups, found.ID)
			}
		case found.isGroupOfErased():
			p.Erased = append(p.Erased, found.ErasedEvent)
			p.workflowIDs = append(p.workflowIDs, found.workflowIDs()...)
		case isKept && found.isUnfinished:
			p.leftIDs = append(p.leftIDs, found.ID)
		case isKept:
			p.copies = append(p.copies, found.copies...)
		case found.isUnfinished && !cancel:
			p.Left = append(p.Left, found.ErasedEvent)
			p.leftIDs = append(p.leftIDs, found.ID)
		case found.isUnfinished || !found.HoldsCopy || found.historyHoldsValue:
			p.noteOthers(found)
			p.Erased = append(p.Erased, found.ErasedEvent)
			p.workflowIDs = append(p.workflowIDs, found.workflowIDs()...)
		default:
			p.copies = append(p.copies, found.copies...)
		}
	}
	p.Copies = len(p.copies)
	return p
}

func (s *Service) carryOut(ctx context.Context, value *search.Matcher, p *erasePlan) error {
	if err := s.noteErasure(); err != nil {
		return err
	}
	if err := s.log().MarkErased(ctx, p.workflowIDs); err != nil {
		return err
	}
	if err := s.leaveGroups(ctx, p); err != nil {
		return err
	}
	// These include what an interrupted erasure has left.
	pending, err := s.log().PendingErasures(ctx)
	if err != nil {
		return err
	}
	// Until every node knows the digests, one could start a workflow again, or log an attempt.
	if s.log().IsRemote() && len(p.workflowIDs) > 0 && !idle.For(ctx, 2*ErasedRefreshInterval) {
		return ctx.Err()
	}
	if err := s.removeWorkflows(ctx, distinct(slices.Concat(p.workflowIDs, pending))); err != nil {
		return err
	}
	err = errors.Join(s.log().DeleteCopies(ctx, p.copies), s.log().DeleteAttempts(ctx, p.runningGroups), s.log().DeleteClaims(ctx, value, p.leftIDs))
	if err != nil {
		return err
	}
	if s.Dir != nil && s.Dir.VacuumInUse(ctx) != nil {
		p.Note = "the data folder's databases are too large or too busy to write anew now, " +
			"so their free space keeps the deleted bytes until Perch next stops"
	}
	return nil
}

// noteErasure makes sure that the deleted bytes leave the data folder, even if this process is killed.
func (s *Service) noteErasure() error {
	if s.Dir == nil {
		return nil
	}
	return s.Dir.NoteErasure()
}

// FinishErasures removes what an interrupted erasure has left, and any workflow that was started for an erased id.
func (s *Service) FinishErasures(ctx context.Context) error {
	if !s.eraseMu.TryLock() {
		return nil
	}
	defer s.eraseMu.Unlock()
	pending, err := s.log().PendingErasures(ctx)
	if err != nil || len(pending) == 0 {
		return err
	}
	if err := errors.Join(s.noteErasure(), s.log().RefreshErased(ctx)); err != nil {
		return err
	}
	return s.removeWorkflows(ctx, pending)
}

// removeWorkflows removes all that the spool, Temporal and the store have under ids that are marked as erased.
func (s *Service) removeWorkflows(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if s.Spool != nil {
		if err := s.Spool.Remove(ctx, s.log().IsErased); err != nil {
			return err
		}
	}
	if err := s.deleteFromTemporal(ctx, ids); err != nil {
		return err
	}
	s.stranded.expire()
	return s.log().Erase(ctx, ids, func(ev event.Event) scheme.Change {
		_, change := s.track(ev)
		return change
	})
}

// deleteFromTemporal deletes the workflows with their replays and children, and waits until they are gone.
func (s *Service) deleteFromTemporal(ctx context.Context, ids []string) error {
	deadline := time.Now().Add(deletionTimeout)
	// asked holds the workflow id of each run whose deletion has been asked for, by the run's id.
	asked := map[string]string{}
	for {
		runs, err := s.remainingRuns(ctx, ids)
		if err != nil {
			return err
		}
		if len(runs) == 0 {
			break
		}
		for _, run := range runs {
			if asked[run.GetRunId()] != "" {
				continue
			}
			asked[run.GetRunId()] = run.GetWorkflowId()
			if err := cluster.DeleteRun(ctx, s.Starter.Client, s.Namespace, run); err != nil {
				return err
			}
		}
		if !idle.For(ctx, deletionPollInterval) || time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%d workflows are still in Temporal", len(runs)), ctx.Err())
		}
	}
	if s.DropTasks == nil {
		return nil
	}
	// A workflow's history is the last thing that Temporal deletes, just after the workflow is no longer found.
	if !idle.For(ctx, deletionPollInterval) {
		return ctx.Err()
	}
	return s.DropTasks(ctx, distinct(slices.AppendSeq(slices.Clone(ids), maps.Values(asked))))
}

// remainingRuns returns the runs that Temporal still has. Parents come before their
// children, so that none sees its child end, and goes on to its next step.
func (s *Service) remainingRuns(ctx context.Context, ids []string) ([]*commonpb.WorkflowExecution, error) {
	families, err := s.listFamilies(ctx, ids)
	var parents, children []*commonpb.WorkflowExecution
	for _, family := range families {
		for _, run := range family {
			if run.GetParentExecution() == nil {
				parents = append(parents, run.GetExecution())
			} else {
				children = append(children, run.GetExecution())
			}
		}
	}
	return append(parents, children...), err
}

func distinct(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
