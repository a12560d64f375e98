package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
)

var flowStart = time.Now().Add(-time.Hour).Truncate(time.Second).UTC()

func second(n int) time.Time { return flowStart.Add(time.Duration(n) * time.Second) }

// newDefinition returns a definition whose handler has a name of its own.
func newDefinition(order *flow.Order, grouping *flow.Grouping) *flow.Definition {
	d := &flow.Definition{Handler: plan.Handler{Name: uniqueSource()}, Order: order, Grouping: grouping}
	d.SetID()
	return d
}

// join logs an event, and makes it join a group. Its id is the handler's name and the number.
func join(t rapid.TB, s *Store, d *flow.Definition, number int, arrival, happened time.Time) {
	ev := event.Event{ID: fmt.Sprint(d.Handler.Name, "-", number), ReceivedAt: arrival, Time: happened, Body: []byte("{}")}
	checkNoError(t, s.log.Add(context.Background(), NewEvent{Event: ev}))
	_, err := s.flow.Join(context.Background(), d, NewMember{WorkflowID: ev.ID, Event: ev, Arrival: flow.ArrivalOf(ev)})
	checkNoError(t, err)
}

// closeDue closes all of a definition's groups that end by a time.
func closeDue(t rapid.TB, s *Store, d *flow.Definition, until time.Time) {
	for {
		all, err := s.flow.Due(context.Background())
		checkNoError(t, err)
		if !slices.ContainsFunc(all, func(due Due) bool {
			return due.DefinitionID == d.ID && !due.Groups.IsZero() && !due.Groups.After(until)
		}) {
			return
		}
		checkNoError(t, s.flow.CloseGroups(context.Background(), d, until))
	}
}

// fates returns, for each event, the number of the first event of its group, or else its state.
func fates(t rapid.TB, s *Store, d *flow.Definition, events int) (all []string) {
	firsts := map[string]string{}
	for number := range events {
		memberships, err := s.flow.MembershipsOf(context.Background(), fmt.Sprint(d.Handler.Name, "-", number))
		checkNoError(t, err)
		checkEqual(t, len(memberships), 1)
		m := memberships[0]
		if m.GroupID != "" && firsts[m.GroupID] == "" {
			firsts[m.GroupID] = fmt.Sprint(number)
		}
		all = append(all, cmp.Or(firsts[m.GroupID], string(m.State)))
	}
	return all
}

func testABacklogChangesNoGroup(t *rapid.T, s *Store) {
	grouping := rapid.SampledFrom([]flow.Grouping{
		{Kind: flow.Debounce, Size: 1000, Quiet: 3 * time.Second, Wait: 7 * time.Second},
		{Kind: flow.Batch, Size: 3, Wait: 5 * time.Second},
		{Kind: flow.Threshold, Size: 3, Within: 5 * time.Second, Cooldown: 4 * time.Second},
	}).Draw(t, "grouping")
	var arrivals, times []time.Time
	at := 0
	for number := range rapid.IntRange(1, 8).Draw(t, "events") {
		at += rapid.IntRange(0, 4).Draw(t, "gap")
		arrivals = append(arrivals, second(at).Add(time.Duration(number)))
		times = append(times, second(at-rapid.IntRange(0, 6).Draw(t, "delay")))
	}

	idle, behind := newDefinition(nil, &grouping), newDefinition(nil, &grouping)
	var numbers []int
	for number, arrival := range arrivals {
		join(t, s, idle, number, arrival, times[number])
		closeDue(t, s, idle, arrival)
		numbers = append(numbers, number)
	}
	for _, number := range append(rapid.Permutation(numbers).Draw(t, "planning"), 0) {
		join(t, s, behind, number, arrivals[number], times[number])
	}
	closeDue(t, s, idle, second(1000))
	closeDue(t, s, behind, second(1000))
	want := fates(t, s, idle, len(arrivals))
	checkEqual(t, fates(t, s, behind, len(arrivals)), want)
	checkEqual(t, slices.Contains(want, string(MemberWaiting)), false)
}

func testThreshold(t *testing.T, s *Store) {
	d := newDefinition(nil, &flow.Grouping{Kind: flow.Threshold, Size: 3, Within: 10 * time.Second, Cooldown: time.Minute})
	for number, happened := range []int{0, 100, 120, 111, 112, 113, 171, 181, 182} {
		join(t, s, d, number, second(200+number), second(happened))
	}
	closeDue(t, s, d, second(1000))
	checkEqual(t, fates(t, s, d, 9), []string{"counted", "counted", "2", "2", "2", "cooldown", "cooldown", "counted", "counted"})

	memberships, err := s.flow.MembershipsOf(t.Context(), d.Handler.Name+"-7")
	checkNoError(t, err)
	checkNoError(t, s.flow.CloseNow(t.Context(), memberships[0], time.Now()))
	checkEqual(t, fates(t, s, d, 9)[7:], []string{"7", "7"})
}

func enter(t rapid.TB, s *Store, d *flow.Definition, key string, rank byte, change func(*NewTurn)) plan.Turn {
	entry := NewTurn{WorkflowID: fmt.Sprint(key, rank), Keys: flow.Keys{Order: flow.Key{Digest: key}, Rank: []byte{1, rank}}, Arrival: flowStart, Since: flowStart}
	if change != nil {
		change(&entry)
	}
	turn, err := s.flow.Enter(context.Background(), d, entry)
	checkNoError(t, err)
	return turn
}

func grant(t rapid.TB, s *Store, d *flow.Definition, until time.Time) (ids []string) {
	holders, err := s.flow.Grant(context.Background(), d, until, time.Now(), 10)
	checkNoError(t, err)
	for _, h := range holders {
		ids = append(ids, h.WorkflowID)
	}
	return ids
}

func testQueue(t *testing.T, s *Store) {
	d := newDefinition(&flow.Order{Hold: 2 * time.Second, SkipsLate: true}, nil)
	run := func(id string) Run { return Run{WorkflowID: id, Handler: d.Handler.Name} }
	first := enter(t, s, d, "a", 5, nil)
	checkEqual(t, enter(t, s, d, "a", 5, nil), first)
	enter(t, s, d, "a", 3, func(entry *NewTurn) { entry.Since = second(1) })
	checkEqual(t, grant(t, s, d, second(2)), nil)
	checkEqual(t, grant(t, s, d, second(3)), []string{"a3"})
	checkEqual(t, enter(t, s, d, "a", 2, nil).SkipReason, "order: it is older than a3, which has already begun")
	enter(t, s, d, "a", 1, func(entry *NewTurn) { entry.IsReplay = true })

	checkNoError(t, s.flow.Block(t.Context(), run("a3"), time.Now()))
	checkEqual(t, grant(t, s, d, second(9)), nil)
	blocked, err := s.flow.BlockedQueues(t.Context(), d.Handler.Name, 10)
	checkNoError(t, err)
	checkEqual(t, []int64{int64(len(blocked)), blocked[0].Queued}, []int64{1, 2})
	resumed, err := s.flow.Resume(t.Context(), run("a3"), time.Now())
	checkNoError(t, err)
	left, err := s.flow.LeaveIfIn(t.Context(), run("a3"), TurnBlocked)
	checkNoError(t, err)
	checkEqual(t, []bool{resumed.Granted, left}, []bool{true, false})

	// Ranks of another kind cannot be compared, so they go after those that are queued, and are not late.
	changed := *d
	changed.Order = &flow.Order{By: []string{"other"}, SkipsLate: true}
	changed.SetID()
	enter(t, s, d, "a", 7, nil)
	enter(t, s, &changed, "a", 0, func(entry *NewTurn) { entry.Arrival = second(1) })
	enter(t, s, d, "a", 6, nil)
	enter(t, s, &changed, "a", 9, nil)
	previous := "a3"
	for _, want := range []string{"a1", "a5", "a6", "a7", "a0", "a9"} {
		checkNoError(t, s.flow.Leave(t.Context(), run(previous)))
		checkEqual(t, grant(t, s, &changed, second(9)), []string{want})
		previous = want
	}
}

func testRanksOfAnotherKind(t *testing.T, s *Store) {
	d := newDefinition(&flow.Order{SkipsLate: true}, nil)
	for i, kinds := range []string{"number", "text", "number"} {
		rank := []byte{5, 9, 6}[i]
		enter(t, s, d, "a", rank, func(entry *NewTurn) { entry.Keys.Kinds = kinds })
		checkEqual(t, grant(t, s, d, second(1)), []string{fmt.Sprint("a", rank)})
		checkNoError(t, s.flow.Leave(t.Context(), Run{WorkflowID: fmt.Sprint("a", rank), Handler: d.Handler.Name}))
	}
}

func testConcurrentGrants(t *testing.T, s *Store) {
	const keys, perKey = 3, 15
	d := newDefinition(&flow.Order{}, nil)
	var work sync.WaitGroup
	for rank := range byte(perKey) {
		for key := range keys {
			work.Go(func() { enter(t, s, d, string(rune('a'+key)), 10+rank, nil) })
		}
	}
	work.Wait()
	var mu sync.Mutex
	ran := map[string][]string{}
	for range 4 {
		work.Go(func() {
			for ids := grant(t, s, d, second(1)); len(ids) > 0; ids = grant(t, s, d, second(1)) {
				for _, id := range ids {
					mu.Lock()
					ran[id[:1]] = append(ran[id[:1]], id)
					mu.Unlock()
					checkNoError(t, s.flow.Leave(t.Context(), Run{WorkflowID: id, Handler: d.Handler.Name}))
				}
			}
		})
	}
	work.Wait()
	checkEqual(t, slices.Sorted(maps.Keys(ran)), []string{"a", "b", "c"})
	for _, ids := range ran {
		if len(ids) != perKey || !slices.IsSorted(ids) {
			t.Errorf("these ran: %s", strings.Join(ids, " "))
		}
	}
}

func testGroupsKeepTheirEvents(t *testing.T, s *Store) {
	d := newDefinition(nil, &flow.Grouping{Kind: flow.Batch, Size: 2, Wait: 1000 * time.Hour})
	long := flowStart.Add(-500 * time.Hour)
	for number := range 3 {
		join(t, s, d, number, long, long)
	}
	closeDue(t, s, d, flowStart)
	memberships, err := s.flow.MembershipsOf(t.Context(), d.Handler.Name+"-0")
	checkNoError(t, err)
	groupID := memberships[0].GroupID
	checkNoError(t, s.flow.NoteStarted(t.Context(), []string{groupID}))

	ids := []string{d.Handler.Name + "-0", d.Handler.Name + "-1", d.Handler.Name + "-2"}
	for i, want := range [][]string{nil, ids[:2]} {
		groupExists := func(_ context.Context, id string) (bool, error) { return id != groupID || i == 0, nil }
		checkNoError(t, Pruner{Store: s, WorkflowExists: groupExists}.prune(t.Context(), long.Add(time.Duration(1+i*48)*time.Hour)))
		missing, err := s.log.Missing(t.Context(), ids)
		checkNoError(t, err)
		checkEqual(t, missing, want)
	}
}

func testClaimWithin(t *testing.T, s *Store) {
	handler := uniqueSource()
	for _, c := range []struct {
		at     int
		holder string
	}{{0, "0"}, {70, "70"}, {10, "0"}, {0, "0"}, {129, "70"}, {130, "130"}} {
		holder, err := s.flow.ClaimWithin(t.Context(), handler, "v", event.Event{ID: fmt.Sprint(c.at), ReceivedAt: second(c.at)}, time.Minute)
		checkNoError(t, err)
		checkEqual(t, holder, c.holder)
	}
}
