package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/search"
	"github.com/perch/perch/internal/store"
)

const (
	// otherSpoolsTimeout is how long the other nodes are given to report that their spools have drained.
	otherSpoolsTimeout = 8 * time.Second
	// trackerTimeout is how long Temporal is given to list the workflows that this process has just started.
	trackerTimeout = 20 * time.Second
	// maxNeighbours limits the other events of a message whose histories are read.
	maxNeighbours = 200
	// familiesPerQuery is how many events one query names. It has two conditions for each.
	familiesPerQuery = 50
)

// holder is an event that holds the value to be erased, or a copy of it.
type holder struct {
	ErasedEvent
	// runs holds the runs of the event, of its replays and of their children.
	runs   []*workflowpb.WorkflowExecutionInfo
	copies []store.Copy

	isSpooled, isUnfinished, historyHoldsValue bool
	// members is set for a group. It lists those of its events that hold the value, and hasOthers says that there are more.
	members   []*holder
	hasOthers bool
	// others lists those other events, with their states in the group, if it has to be erased whole.
	others []Event
}

func (h *holder) workflowIDs() []string {
	ids := []string{h.ID}
	for _, run := range h.runs {
		ids = append(ids, run.GetExecution().GetWorkflowId())
	}
	for _, c := range h.copies {
		ids = append(ids, c.WorkflowID)
	}
	return distinct(ids)
}

// holders is the state of the search for a value.
type holders struct {
	*Service
	value     *search.Matcher
	unreached []string
	// keepsOthers says that no event is erased for a copy alone, because too many people's events have one.
	keepsOthers bool

	// mu guards the rest while the log is scanned.
	mu     sync.Mutex
	byID   map[string]*holder
	spread spread
}

// findHolders finds every event that holds a value. It looks in the places that an event
// passes through, in their order, so that it cannot miss one that moves on meanwhile.
func (s *Service) findHolders(ctx context.Context, value *search.Matcher) (*holders, error) {
	h := &holders{Service: s, value: value, byID: map[string]*holder{}}
	for _, look := range []func(context.Context) error{
		h.awaitOtherSpools,
		h.lookInSpool,
		h.awaitTracker,
		h.lookInTemporal,
		h.lookInLog,
		h.lookInTimelines,
		h.lookInGroups,
		h.lookForCopies,
		h.describeAll,
		h.lookInGroupsOfCopies,
		h.listOtherMembers,
		h.checkCopies,
		h.lookForSimilarNumbers,
	} {
		if err := look(ctx); err != nil {
			return nil, err
		}
		if err := h.spread.check(); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *holders) newestFirst() []*holder {
	return slices.SortedFunc(maps.Values(h.byID), func(a, b *holder) int {
		return cmp.Or(b.ReceivedAt.Compare(a.ReceivedAt), cmp.Compare(a.ID, b.ID))
	})
}

// test returns the event's entry if it holds the value, and otherwise nil.
func (h *holders) test(id string, ev event.Event) *holder {
	if !h.value.InEvent(ev) {
		return nil
	}
	ev, change := h.track(ev)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byID[id] == nil {
		summary := Event{ID: id, Source: ev.Source, Type: ev.Type, Resource: ev.Resource, ReceivedAt: ev.ReceivedAt.UTC()}
		h.byID[id] = &holder{ErasedEvent: ErasedEvent{Event: summary}}
		h.spread.add(h.value, ev, change)
	}
	return h.byID[id]
}

// awaitOtherSpools waits until the events that other nodes have acknowledged so far are in Temporal.
func (h *holders) awaitOtherSpools(ctx context.Context) error {
	began := time.Now()
	for {
		behind, err := h.log().NodesBehind(ctx, began)
		behind = slices.DeleteFunc(behind, func(name string) bool { return name == h.SpoolName })
		if err != nil || len(behind) == 0 {
			return err
		}
		if time.Since(began) > otherSpoolsTimeout || !idle.For(ctx, deletionPollInterval) {
			for _, name := range behind {
				h.unreached = append(h.unreached, fmt.Sprintf("the spool of the node %s is out of reach, and may hold events; "+
					"erase again through that node, or once its spool has drained", name))
			}
			return ctx.Err()
		}
	}
}

func (h *holders) lookInSpool(ctx context.Context) error {
	if h.Spool == nil {
		return nil
	}
	return h.Spool.Each(ctx, func(row spool.Row) {
		if found := h.test(row.WorkflowID(), row.Event); found != nil {
			found.isSpooled = true
			found.Event = spooledDetail(row).Event
		}
	})
}

// awaitTracker waits until the events that have left this node's spool are in the log, or are listed by Temporal.
func (h *holders) awaitTracker(ctx context.Context) error {
	// Those that are still being started were in the spool when it was read, or have come since.
	for began := time.Now(); !h.Tracker.HasListedThoseStartedBy(began); {
		if time.Since(began) > trackerTimeout || !idle.For(ctx, deletionPollInterval/5) {
			h.unreached = append(h.unreached, "Temporal has not listed the latest events yet; erase again")
			break
		}
	}
	return ctx.Err()
}

// lookInTemporal reads the events that Temporal has and the log does not: those that
// the backfill has not reached, and those that the log has already pruned.
func (h *holders) lookInTemporal(ctx context.Context) error {
	progress, err := h.log().Backfill(ctx)
	if err != nil {
		return err
	}
	mayBePruned := "PerchReceivedAt < " + quoteTime(time.Now().Add(deletionTimeout-h.Retention))
	for _, condition := range []string{h.mayBeUnlogged(progress), mayBePruned} {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: h.visibilityQuery(condition), PageSize: MaxPage}
		for more := true; more; more = len(request.NextPageToken) > 0 {
			page, err := h.Starter.Client.ListWorkflow(ctx, request)
			if err != nil {
				return err
			}
			err = h.eachUnlogged(ctx, page.GetExecutions(), func(id string, added store.NewEvent) error {
				h.test(originalOf(id), added.Event)
				return nil
			})
			if err != nil {
				return err
			}
			request.NextPageToken = page.GetNextPageToken()
		}
	}
	return nil
}

func (h *holders) lookInLog(ctx context.Context) error {
	for below := store.Newest; ; {
		rows, err := h.log().Events(ctx, below, time.Time{}, scanBatchSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		err = inParallel(len(rows), func(i int) error {
			ev, err := h.log().Open(ctx, rows[i])
			if err != nil && !isUnreadable(err) {
				return err
			}
			if found := h.test(rows[i].ID, ev); found != nil && rows[i].IsBulk {
				found.Event = summarizeLogged(rows[i])
			}
			return nil
		})
		if err = cmp.Or(err, ctx.Err(), h.spread.check()); err != nil {
			return err
		}
		below = rows[len(rows)-1].Position
	}
}

func (h *holders) lookInTimelines(ctx context.Context) error {
	return h.log().EachUnlogged(ctx, func(id string, ev event.Event) error {
		h.test(id, ev)
		return nil
	})
}

// candidate returns the entry of an event or a group. A new one is taken to hold at most a copy.
func (h *holders) candidate(id string) *holder {
	if h.byID[id] == nil {
		h.byID[id] = &holder{ErasedEvent: ErasedEvent{Event: Event{ID: id, IsGroup: plan.IsGroupID(id)}, HoldsCopy: true}}
	}
	return h.byID[id]
}

// lookForCopies adds the events whose steps may have received the value. Those are the events with an attempt or
// a stored output that holds it, and the others of the same messages, which may have waited for an erased one.
func (h *holders) lookForCopies(ctx context.Context) error {
	type message struct{ source, key string }
	messages := map[message]bool{}
	for _, found := range h.byID {
		whole, _, _ := strings.Cut(found.Resource, "/")
		messages[message{found.Source, whole}] = true
		messages[message{found.Source, found.Resource}] = true
	}
	for m := range messages {
		neighbours, err := h.Store.Timeline(ctx, m.source, m.key, maxNeighbours)
		if err != nil {
			return err
		}
		for _, neighbour := range neighbours {
			h.candidate(neighbour.ID)
		}
	}

	copies, err := h.log().FindCopies(ctx, h.value)
	for _, c := range copies {
		found := h.candidate(originalOf(c.WorkflowID))
		found.copies = append(found.copies, c)
	}
	return err
}

// describeAll adds what Temporal knows about each event, and drops the candidates that hold no copy after all.
func (h *holders) describeAll(ctx context.Context) error {
	families, err := h.listFamilies(ctx, slices.Collect(maps.Keys(h.byID)))
	if err != nil {
		return err
	}
	for id, found := range h.byID {
		found.runs = families[id]
		// A spooled event that Temporal also has is only a duplicate.
		isStillToRun := found.isSpooled && len(found.runs) == 0 && !found.Bulk || slices.ContainsFunc(found.runs, isOpen)
		found.isUnfinished = found.isUnfinished || isStillToRun
		for _, member := range found.members {
			member.isUnfinished = member.isUnfinished || found.isUnfinished
		}
		if len(found.runs) > 0 && found.runs[0].GetExecution().GetWorkflowId() == id {
			found.Event = summarize(found.runs[0])
		}
		for _, run := range found.runs {
			if !found.HoldsCopy || found.historyHoldsValue {
				break
			}
			found.historyHoldsValue, err = cluster.HistoryHolds(ctx, h.Starter.Client, run.GetExecution(), h.value.InContent)
			if err != nil && !isUnreadable(err) {
				return err
			}
		}
		if found.HoldsCopy && !found.historyHoldsValue && len(found.copies) == 0 && len(found.members) == 0 {
			delete(h.byID, id)
		}
	}
	return nil
}

// checkCopies keeps an erasure from removing the events of many other people. Those may all have
// received one list of customers, or may have a step in which the value is written.
func (h *holders) checkCopies(ctx context.Context) error {
	var others spread
	for _, found := range h.byID {
		if !found.HoldsCopy || found.isGroupOfErased() || found.canGoOnWithoutErased() {
			continue
		}
		ev, err := h.loggedEvent(ctx, found.ID)
		if err != nil && !isUnreadable(err) {
			return err
		}
		others.addPeople(search.Addresses(ev))
		if found.isUnfinished || found.historyHoldsValue {
			others.events++
		}
	}
	isWidespread := len(others.people) > maxPeople || others.events > maxErasedForCopies
	if isWidespread && h.spread.events == 0 {
		return invalidf("%sno event has it, and the steps of many events do", tooCommon)
	}
	if h.keepsOthers = isWidespread && others.events > 0; h.keepsOthers {
		h.unreached = append(h.unreached, fmt.Sprintf("%d events of other people keep a copy in their histories or for their "+
			"remaining steps; they are too many to erase, and go when their retention ends", others.events))
	}
	return nil
}

// lookForSimilarNumbers reports the events in which a phone number seems to be written with or without its country code.
func (h *holders) lookForSimilarNumbers(ctx context.Context) error {
	similar, err := h.log().Find(ctx, h.value.SimilarTerms(), store.Newest, maxErased)
	similar = slices.DeleteFunc(similar, func(row store.Logged) bool { return h.byID[row.ID] != nil })
	if len(similar) > 0 {
		h.unreached = append(h.unreached, fmt.Sprintf("other events (%d, such as %s) have a number with the same ending and another "+
			"prefix; if it is the same person's, erase it as it is written there", len(similar), similar[0].ID))
	}
	return err
}

// listFamilies returns all runs of each event, of its replays and of their children, by the
// event's id. The event's own latest run comes first. Other workflows' ids are ignored.
func (s *Service) listFamilies(ctx context.Context, ids []string) (map[string][]*workflowpb.WorkflowExecutionInfo, error) {
	families := map[string][]*workflowpb.WorkflowExecutionInfo{}
	for some := range slices.Chunk(ids, familiesPerQuery) {
		alternatives := []string{visibility.OneOf("RootWorkflowId", some)}
		for _, id := range some {
			alternatives = append(alternatives, "RootWorkflowId STARTS_WITH "+visibility.Quote(plan.ReplayIDPrefix(id)))
			// The listing may be behind, so the latest run is asked for by its id.
			described, err := s.describe(ctx, id)
			if err == nil && originalOf(id) == id {
				families[id] = append(families[id], described.GetWorkflowExecutionInfo())
			} else if err != nil && !isNotFound(err) {
				return nil, err
			}
		}
		runs, err := s.listAll(ctx, strings.Join(alternatives, " OR "))
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			id := originalOf(run.GetRootExecution().GetWorkflowId())
			isKnown := slices.ContainsFunc(families[id], func(known *workflowpb.WorkflowExecutionInfo) bool {
				return known.GetExecution().GetRunId() == run.GetExecution().GetRunId()
			})
			// On SQLite, STARTS_WITH ignores case.
			if slices.Contains(some, id) && !isKnown && (run.GetParentExecution() != nil || s.isOurs(run)) {
				families[id] = append(families[id], run)
			}
		}
	}
	return families, nil
}
