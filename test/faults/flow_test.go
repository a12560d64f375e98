//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/idle"
)

// flowHandlers continues [configTemplate]. The last handler changes its name and its key with each rename of the destination.
const flowHandlers = `
  ordered:
    on: flow.ordered
    order: {key: "${{ event.data.key }}", by: "${{ event.data.n }}", hold: 0s, if_late: skip}
    steps:
      - {id: begin, http: {to: TARGET, path: /flow/begin, json: &ids ["${{ event.id }}"]}, retry: &retry {max_wait: 2s}}
      - {id: end, http: {to: TARGET, path: /flow/end, json: *ids}, retry: *retry}
  batches:
    on: flow.grouped
    batch: {size: 7, wait: 5s}
    steps: [{id: post, http: {to: TARGET, path: /flow/batch, json: &members "${{ events.map(e, e.id) }}"}, retry: *retry}]
  debounced:
    on: flow.grouped
    debounce: {key: "${{ event.data.key }}", quiet: 2s}
    steps: [{id: post, http: {to: TARGET, path: /flow/debounce, json: *members}, retry: *retry}]
  alarms:
    on: flow.grouped
    threshold: {key: "${{ event.data.key }}", count: 3, within: 1d}
    steps: [{id: post, http: {to: TARGET, path: /flow/threshold, json: *members}, retry: *retry}]
  renamed-TARGET:
    on: flow.grouped
    batch: {key: TARGET, size: 20, wait: 8s}
    order: {key: TARGET, hold: 1s, if_late: run}
    steps: [{id: post, http: {to: TARGET, path: /flow/renamed, json: *members}, retry: *retry}]
`

const (
	// flowPrefix starts the id of each event for those handlers.
	flowPrefix     = "flow_"
	flowPathPrefix = "/flow/"
	quiet          = 2 * time.Second
	thresholdCount = 3
	// maxStreamBacklog is how far a stream may be ahead of the app. On a busy cluster, a key is slower than its sender.
	maxStreamBacklog = 50
)

// These are the kinds of violation of flow control.
const (
	outOfOrder   = "ran out of order or overlapped"
	notInOne     = "were not in exactly one group"
	groupChanged = "changed between attempts"
	wrongGroup   = "were grouped differently than their times say"
	stranded     = "never ran"
)

// flowEvent is an event that has been acknowledged. Perch received it between the two times.
type flowEvent struct {
	id                     string
	sentAt, acknowledgedAt time.Time
}

// flowStream is the events of one type and key. Each is sent only when the one before has been acknowledged, so none is late.
type flowStream struct {
	isOrdered bool
	events    []flowEvent
}

// startFlowStreams sends streams of events in the background. The function that it returns stops them.
func (d *deployment) startFlowStreams() (stop func() []flowStream) {
	ctx, cancel := context.WithCancel(d.t.Context())
	streams := make([]flowStream, 4)
	var sending sync.WaitGroup
	for key := range streams {
		stream := &streams[key]
		stream.isOrdered = key%2 == 0
		eventType := map[bool]string{true: "flow.ordered", false: "flow.grouped"}[stream.isOrdered]
		random := rand.New(rand.NewPCG(*seed, uint64(key+1)))
		sending.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				ev := flowEvent{id: fmt.Sprintf("%s%d_%d", flowPrefix, key, n), sentAt: time.Now()}
				sent := delivery{id: ev.id, body: fmt.Sprintf(`{"type":%q,"data":{"key":%d,"n":%d}}`, eventType, key, n)}
				d.sender.deliver(sent)
				ev.acknowledgedAt = time.Now()
				stream.events = append(stream.events, ev)
				if random.IntN(3) == 0 {
					sending.Go(func() { d.repeatOnceHandled(ctx, sent) })
					time.Sleep(time.Duration(random.IntN(6000)) * time.Millisecond)
				}
				if n >= maxStreamBacklog {
					d.app.awaitFlowEvent(ctx, stream.events[n-maxStreamBacklog].id)
				}
			}
		})
	}
	return func() []flowStream {
		cancel()
		sending.Wait()
		return streams
	}
}

// repeatOnceHandled sends a duplicate, which takes the other of the two paths if bulk has been switched meanwhile.
// An earlier one could overtake the original through another receiver, and so change the event's time of arrival.
func (d *deployment) repeatOnceHandled(ctx context.Context, sent delivery) {
	if d.app.awaitFlowEvent(ctx, sent.id) && idle.For(ctx, time.Second) {
		d.sender.deliver(sent)
	}
}

// awaitFlowEvent waits until the app has had a call for an event. It reports false if ctx ends first.
func (a *app) awaitFlowEvent(ctx context.Context, id string) bool {
	for {
		a.mu.Lock()
		isSeen := a.flowSeen[id]
		a.mu.Unlock()
		if isSeen || !idle.For(ctx, time.Second) {
			return isSeen
		}
	}
}

// verifyFlow waits until every event has had its calls, and then checks them.
func (d *deployment) verifyFlow(streams []flowStream) violations {
	check := func() violations {
		d.app.mu.Lock()
		defer d.app.mu.Unlock()
		return findFlowViolations(streams, d.app.flowLog)
	}
	d.await(func() error {
		if found := check(); len(found[stranded]) > 0 {
			return fmt.Errorf("found %v", found)
		}
		return nil
	})
	events := 0
	for _, stream := range streams {
		events += len(stream.events)
	}
	d.t.Logf("%d events were ordered or grouped", events)
	return check()
}

// findFlowViolations compares the app's log with what was sent. It does not ask Perch anything.
func findFlowViolations(streams []flowStream, calls []call) violations {
	found := violations{}
	versions := sets{} // the bodies and keys that each step was called with
	// groups holds the ids of each event's groups, by the path and the event's id.
	groups := sets{}
	succeeded := map[string]bool{}
	for _, c := range calls {
		versions.add(c.id+c.path, c.key+c.body)
		for _, id := range membersOf(c) {
			groups.add(c.path+id, c.id)
			succeeded[c.path+id] = succeeded[c.path+id] || c.succeeded
		}
	}
	found.add(groupChanged, versions.withSeveralMembers()...)
	// An event that is planned again just after a rename may join a group of each of the two handlers.
	found.add(notInOne, slices.DeleteFunc(groups.withSeveralMembers(), func(name string) bool { return strings.HasPrefix(name, "/flow/renamed") })...)

	for _, stream := range streams {
		for i, ev := range stream.events {
			for _, path := range stream.pathsDueFor(i) {
				if !succeeded[path+ev.id] {
					found.add(stranded, path+" "+ev.id)
				}
			}
		}
		if stream.isOrdered {
			found.add(outOfOrder, stream.findOvertaking(calls, "/flow/begin", "/flow/end")...)
		} else {
			found.add(outOfOrder, stream.findOvertaking(calls, "/flow/debounce", "/flow/debounce")...)
			found.add(wrongGroup, stream.findWrongGroups(groups)...)
		}
	}
	return found
}

func membersOf(c call) (ids []string) {
	_ = json.Unmarshal([]byte(c.body), &ids) // A body that is not a list leaves its events stranded.
	return ids
}

// pathsDueFor lists the paths at which the stream's ith event must arrive.
func (s flowStream) pathsDueFor(i int) []string {
	if s.isOrdered {
		return []string{"/flow/begin", "/flow/end"}
	}
	paths := []string{"/flow/batch", "/flow/debounce", "/flow/renamed"}
	if i < len(s.events)/thresholdCount*thresholdCount {
		paths = append(paths, "/flow/threshold")
	}
	return paths
}

// findOvertaking returns the events that had a call before the previous one's last step had succeeded, or after the next had begun.
func (s flowStream) findOvertaking(calls []call, firstPath, lastPath string) (ids []string) {
	// current is the index of the first event of the latest run, and ended counts the events whose runs have ended.
	current, ended := 0, 0
	places := map[string]int{}
	for i, ev := range s.events {
		places[ev.id] = i
	}
	for _, c := range calls {
		members := membersOf(c)
		i := len(s.events)
		for _, id := range members {
			if place, isOwn := places[id]; isOwn {
				i = min(i, place)
			}
		}
		if i == len(s.events) || c.path != firstPath && c.path != lastPath {
			continue
		}
		if i < current || i > ended {
			ids = append(ids, s.events[i].id)
		}
		current = i
		if c.path == lastPath && c.succeeded {
			ended = max(ended, i+len(members))
		}
	}
	return ids
}

// findWrongGroups returns the events that share a group with the one before although they must not, or the reverse.
func (s flowStream) findWrongGroups(groups sets) (ids []string) {
	for i := 1; i < len(s.events); i++ {
		before, ev := s.events[i-1], s.events[i]
		isTogether := func(path string) bool { return maps.Equal(groups[path+before.id], groups[path+ev.id]) }
		cameSoon := ev.acknowledgedAt.Sub(before.sentAt) < quiet
		cameLater := ev.sentAt.Sub(before.acknowledgedAt) > quiet
		wrongDebounce := cameSoon && !isTogether("/flow/debounce") || cameLater && isTogether("/flow/debounce")
		wrongThreshold := i%thresholdCount != 0 && !isTogether("/flow/threshold")
		if wrongDebounce || wrongThreshold {
			ids = append(ids, ev.id)
		}
	}
	return ids
}

func TestCheckerCatchesBrokenFlowControl(t *testing.T) {
	now := time.Now()
	ordered := flowStream{isOrdered: true, events: []flowEvent{{id: "a"}, {id: "b"}}}
	grouped := flowStream{events: []flowEvent{{"x", now, now}, {"y", now, now}}}
	ok := func(id, path, body string) call {
		return call{id: id, path: "/flow/" + path, body: body, succeeded: true}
	}
	good := []call{
		ok("a", "begin", `["a"]`), ok("a", "end", `["a"]`), ok("b", "begin", `["b"]`), ok("b", "end", `["b"]`),
		ok("g", "batch", `["x","y"]`), ok("g", "renamed", `["x","y"]`), ok("g", "debounce", `["x","y"]`),
	}
	for want, calls := range map[string][]call{
		"":           good,
		outOfOrder:   slices.Concat(good[:1], good[2:3], good[1:2], good[3:]),
		stranded:     good[:5:5],
		notInOne:     slices.Concat(good, []call{ok("h", "batch", `["y"]`)}),
		groupChanged: slices.Concat(good, []call{ok("g", "batch", `["x"]`)}),
		wrongGroup:   slices.Concat(good[:6], []call{ok("g", "debounce", `["x"]`), ok("h", "debounce", `["y"]`)}),
	} {
		found := findFlowViolations([]flowStream{ordered, grouped}, calls)
		if got := strings.Join(slices.Sorted(maps.Keys(found)), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
