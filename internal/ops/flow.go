package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/store"
)

// usualFlowDelay is how long after its time a turn or a group may start without that needing an explanation.
const usualFlowDelay = 5 * time.Second

var errNoFlow = conflictf("queues and groups are kept in a store, and this process has none")

// flow returns the queues and groups, or nil if the process has no store.
func (s *Service) flow() *store.Flow { return store.FlowOf(s.Store) }

// Flow describes what waits because of `order`, `debounce`, `batch` or `threshold`.
type Flow struct {
	// Handlers has the totals. The lists below hold only the first of each.
	Handlers []HandlerFlow `json:"handlers"`
	// Blocked lists the keys whose holders have failed, and Queues the other keys at which something waits.
	Blocked    []KeyQueue  `json:"blocked"`
	Queues     []KeyQueue  `json:"queues"`
	OpenGroups []OpenGroup `json:"open_groups"`
	// Note says why queues or groups that are due have not moved.
	Note string `json:"note,omitempty"`
}

// HandlerFlow counts what waits for one handler.
type HandlerFlow struct {
	Handler     string `json:"handler"`
	Queued      int64  `json:"queued"`
	BlockedKeys int64  `json:"blocked_keys"`
	OpenGroups  int64  `json:"open_groups"`
	// OldestAge is how long the oldest queued event or group has been queued.
	OldestAge float64 `json:"oldest_queued_age_seconds"`
	// Overdue is the longest that anything has waited after the end of its hold, or after the time for its group to close.
	Overdue float64 `json:"overdue_seconds"`
}

// KeyQueue describes the queue of one key.
type KeyQueue struct {
	Handler string `json:"handler"`
	// Key is cut to 200 bytes.
	Key string `json:"key"`
	// First is the id of the event or the group that holds the key or, if it is free, that is next.
	First string `json:"first"`
	// State is that of First: queued, running or blocked. Since is when it got that state.
	State store.TurnState `json:"state"`
	Since time.Time       `json:"since"`
	// Queued counts the events that wait, and OldestAt is when the first of them was queued.
	Queued   int64     `json:"queued"`
	OldestAt time.Time `json:"oldest_at,omitzero"`
}

// OpenGroup describes a group that is still collecting events.
type OpenGroup struct {
	Handler string `json:"handler"`
	// Key is cut to 200 bytes. It is absent if the handler has none.
	Key string `json:"key,omitempty"`
	// Event is the id of one of its events, by which it can be closed.
	Event string `json:"event"`
	Size  int    `json:"size"`
	// Rule says when it closes, as in "at 500 events, or after 10s".
	Rule string `json:"rule"`
	// ClosesAt is when it closes if no other event comes. It is absent for a threshold.
	ClosesAt time.Time `json:"closes_at,omitzero"`
}

// Flow lists up to limit blocked keys, queues and open groups. An empty handler means all.
func (s *Service) Flow(ctx context.Context, handler string, limit int) (Flow, error) {
	if s.Store == nil {
		return Flow{}, errNoFlow
	}
	if err := checkLimit(limit, MaxPage); err != nil {
		return Flow{}, err
	}
	handlers, err := s.handlerFlows(ctx)
	if err != nil {
		return Flow{}, err
	}
	result := Flow{Handlers: []HandlerFlow{}, OpenGroups: []OpenGroup{}}
	for _, h := range handlers {
		if handler == "" || h.Handler == handler {
			result.Handlers = append(result.Handlers, h)
		}
	}
	if handler != "" && len(result.Handlers) == 0 {
		return Flow{}, notFoundf("there is no handler %q with order, debounce, batch or threshold", handler)
	}
	if result.Blocked, err = describeQueues(s.flow().BlockedQueues(ctx, handler, limit)); err != nil {
		return Flow{}, err
	}
	if result.Queues, err = describeQueues(s.flow().WaitingQueues(ctx, handler, limit)); err != nil {
		return Flow{}, err
	}
	groups, err := s.flow().OpenGroups(ctx, handler, limit)
	if err != nil {
		return Flow{}, err
	}
	for _, group := range groups {
		result.OpenGroups = append(result.OpenGroups, describeOpenGroup(group))
	}
	result.Note, err = s.explainOverdue(ctx)
	return result, err
}

// handlerFlows returns the totals of the handlers that have flow control now, and of the former ones for which something still waits.
func (s *Service) handlerFlows(ctx context.Context) (flows []HandlerFlow, err error) {
	stats, err := s.flow().Stats(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(stats, func(_ string, stat store.FlowStats) bool { return stat == store.FlowStats{} })
	for _, h := range s.Node.Config().Handlers {
		if _, isListed := stats[h.Name]; h.Flow != nil && !isListed {
			stats[h.Name] = store.FlowStats{}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stats)) {
		stat := stats[name]
		flows = append(flows, HandlerFlow{
			Handler:     name,
			Queued:      stat.Queued,
			BlockedKeys: stat.Blocked,
			OpenGroups:  stat.OpenGroups,
			OldestAge:   secondsSince(stat.OldestSince),
			Overdue:     secondsSince(stat.DueAt),
		})
	}
	return flows, nil
}

// secondsSince returns zero for a time that is zero or in the future.
func secondsSince(at time.Time) float64 {
	if at.IsZero() {
		return 0
	}
	return max(time.Since(at), 0).Round(time.Millisecond).Seconds()
}

func describeQueues(queues []store.QueueInfo, err error) ([]KeyQueue, error) {
	described := []KeyQueue{}
	for _, queue := range queues {
		first := queue.First
		described = append(described, KeyQueue{
			Handler:  first.Handler,
			Key:      first.Key,
			First:    first.WorkflowID,
			State:    first.State,
			Since:    first.Since,
			Queued:   queue.Queued,
			OldestAt: queue.OldestSince,
		})
	}
	return described, err
}

func describeOpenGroup(group store.OpenGroup) OpenGroup {
	m := group.Member
	return OpenGroup{
		Handler:  m.Handler,
		Key:      m.Key,
		Event:    m.WorkflowID,
		Size:     group.Size,
		Rule:     m.Definition.Grouping.String(),
		ClosesAt: group.ClosesAt,
	}
}

// explainOverdue says why the first handler that is held back is, or returns "".
func (s *Service) explainOverdue(ctx context.Context) (string, error) {
	all, err := s.flow().Due(ctx)
	if err != nil {
		return "", err
	}
	for _, due := range all {
		definition, err := s.flow().Definition(ctx, due.DefinitionID)
		if err != nil {
			return "", err
		}
		if reason := cmp.Or(s.whyHeldBack(ctx, definition, due.Groups), s.whyHeldBack(ctx, definition, due.Queues)); reason != "" {
			return "the handler " + definition.Handler.Name + " is held back, because " + reason, nil
		}
	}
	return "", nil
}

// whyHeldBack says why something that was due at a time has not happened. It returns "" unless that was a while ago.
func (s *Service) whyHeldBack(ctx context.Context, definition *flow.Definition, dueAt time.Time) string {
	if dueAt.IsZero() || time.Since(dueAt) < usualFlowDelay {
		return ""
	}
	checker := intake.Checker{Spool: s.Spool, Tracker: s.Tracker, Index: s.Starter.Client, TaskQueue: s.Starter.TaskQueue, Store: s.Store}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch progress, err := checker.Planned(ctx, dispatch.QueryFor(definition, dueAt)); {
	case err != nil:
		return "earlier events cannot be looked for: " + errorText(err)
	case progress.Until.Before(dueAt) && progress.Reason != "":
		return progress.Reason
	}
	return "the workers are busy, or none is running"
}
