package spool

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
)

func newQueue() *queue { return &queue{byKey: map[classKey]*class{}} }

func anyClass(classKey) bool { return true }

func TestEveryRowIsTakenOnceAndInTurn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := newQueue()
		waiting := map[string]int{}
		rows := rapid.IntRange(1, 200).Draw(t, "rows")
		for seq := range rows {
			key := classKey{source: "s", eventType: rapid.SampledFrom([]string{"a", "a", "a", "b", "c"}).Draw(t, "type")}
			q.add(key, rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "tenant"), entry{seq: int64(seq), size: 1})
			waiting[key.eventType]++
		}

		served := map[string]int{}
		lastSeq := map[*lane]int64{}
		for q.depth > 0 {
			size := rapid.IntRange(1, 20).Draw(t, "batch")
			for _, c := range q.take(selection{size: size, fromLarge: size, wants: anyClass}) {
				if last, seen := lastSeq[c.lane]; seen && c.seq <= last {
					t.Fatalf("row %d came after row %d of its lane", c.seq, last)
				}
				lastSeq[c.lane] = c.seq
				served[c.lane.class.eventType]++
				for other, count := range waiting {
					if served[other] < min(count, served[c.lane.class.eventType]-1) {
						t.Fatalf("the class %s has missed a turn: %v of %v", other, served, waiting)
					}
				}
				q.remove(c.lane, c.seq)
				rows--
			}
		}
		if rows != 0 || q.bytes != 0 || q.lanes != 0 || len(q.byKey) != 0 {
			t.Errorf("%d rows were not taken, and the queue is %+v", rows, q)
		}
	})
}

func TestABurstSlowsOnlyLargeLanes(t *testing.T) {
	q := newQueue()
	for seq := range int64(1010) {
		q.add(classKey{source: "s"}, fmt.Sprint(seq >= 1000), entry{seq: seq})
	}
	if claims := q.take(selection{size: 64, fromLarge: 1, wants: anyClass}); len(claims) != 11 {
		t.Errorf("took %d rows, want one of the large lane and all ten of the small one", len(claims))
	}
}

func TestInventedTypesAndTenantsShareTheirPlaces(t *testing.T) {
	q := newQueue()
	for seq := range int64(20_000) {
		q.add(classKey{source: "s", eventType: fmt.Sprint(seq % 1000)}, fmt.Sprint(seq), entry{seq: seq})
	}
	if len(q.classes) > maxClasses+1 || q.lanes > maxLanes+len(q.classes) || q.depth != 20_000 {
		t.Errorf("there are %d classes, %d lanes and %d rows", len(q.classes), q.lanes, q.depth)
	}
}

func TestProgressCountsOnlyTheEventsThatCouldMatter(t *testing.T) {
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), &fakeTemporal{errorFor: unavailable}, 1<<20)
	defer s.Close()
	ev := numberedEvent(100, 1)
	ev.Type = "email.opened"
	ev.Resource = "em_1/er_1"
	if err := s.Start(t.Context(), ev); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		source, pattern, resource string
		isBehind                  bool
	}{
		{"s", "email.*", "em_1", true},
		{"", "*", "", true},
		{"s", "email.opened", "em_1/er_1", true},
		{"s", "email.opened", "em_2", false},
		{"s", "email.bounced", "em_1", false},
		{"other", "*", "", false},
	} {
		if until := s.Progress(c.resource).UntilFor(c.source, c.pattern); until.Equal(ev.ReceivedAt) != c.isBehind {
			t.Errorf("%+v has drained until %v", c, until)
		}
	}
}

func TestAMeterFollowsTheRecentRate(t *testing.T) {
	now := time.Unix(0, 0)
	m := newMeter(now)
	for _, phase := range []struct{ perSecond, seconds int }{{100, 2}, {20, 90}} {
		for range phase.perSecond * phase.seconds {
			now = now.Add(time.Second / time.Duration(phase.perSecond))
			m.add(now)
		}
		if got := m.perSecond(now); int(got+0.5) != phase.perSecond {
			t.Errorf("the rate is %.2f, want %d", got, phase.perSecond)
		}
	}
}

// evenBulk records the events whose ids are even. It fails the first time.
type evenBulk struct {
	mu       sync.Mutex
	calls    int
	recorded []string
}

func (*evenBulk) MayRecord(string, string) bool { return true }

func (*evenBulk) NeedsWorkflow(event.Event) bool { return false }

func (b *evenBulk) Record(_ context.Context, events []event.Event) (needsWorkflow []bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls++; b.calls == 1 {
		return nil, unavailable(event.Event{})
	}
	for _, ev := range events {
		isOdd := ev.ReceivedAt.Unix()%2 == 1
		needsWorkflow = append(needsWorkflow, isOdd)
		if !isOdd {
			b.recorded = append(b.recorded, ev.ID)
		}
	}
	return needsWorkflow, nil
}

func TestTheBulkDrainPassesOnWhatNeedsAWorkflow(t *testing.T) {
	temporal, bulk := &fakeTemporal{}, &evenBulk{}
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), temporal, 1<<20)
	defer s.Close()
	s.opts.Bulk = bulk
	for n := range 4 {
		if err := s.Start(t.Context(), numberedEvent(n, 1)); err != nil {
			t.Fatal(err)
		}
	}
	stats := drainAll(t, s)
	var started []string
	for _, ev := range temporal.started {
		started = append(started, ev.ID)
	}
	slices.Sort(started)
	if got := fmt.Sprint(bulk.recorded, started, stats.Bytes); got != "[0000 0002] [0001 0003] 0" {
		t.Errorf("recorded, started and left: %s", got)
	}
}

// poisonedBulk fails for any batch that has the event 0005.
type poisonedBulk struct{}

func (poisonedBulk) MayRecord(string, string) bool { return true }

func (poisonedBulk) NeedsWorkflow(event.Event) bool { return false }

func (poisonedBulk) Record(_ context.Context, events []event.Event) (needsWorkflow []bool, err error) {
	if slices.ContainsFunc(events, func(ev event.Event) bool { return ev.ID == "0005" }) {
		return nil, errors.New("poisoned")
	}
	return make([]bool, len(events)), nil
}

func TestAnEventThatFailsItsBatchGetsAWorkflow(t *testing.T) {
	temporal := &fakeTemporal{}
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), temporal, 1<<20)
	defer s.Close()
	s.opts.Bulk = poisonedBulk{}
	for n := range 20 {
		if err := s.Start(t.Context(), numberedEvent(n, 1)); err != nil {
			t.Fatal(err)
		}
	}
	bulk := bulkDrain{spool: s, held: &heldIDs{ids: map[string]bool{}}, size: maxBulkSize}
	for range 50 {
		_, _ = bulk.drain(t.Context())
	}
	// What has been passed on still counts against the space of its class.
	if st := s.snapshot(); st.depth != 1 || st.bytesLike(numberedEvent(0, 1)) != st.bytes {
		t.Errorf("%d events of %d bytes are left, and %d bytes count for their class", st.depth, st.bytes, st.bytesLike(numberedEvent(0, 1)))
	}
	drainAll(t, s)
	if len(temporal.started) != 1 || temporal.started[0].ID != "0005" {
		t.Errorf("started %v", temporal.started)
	}
}

func TestARepeatDoesNotOvertakeItsFirstDelivery(t *testing.T) {
	temporal := &fakeTemporal{}
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), temporal, 1<<20)
	defer s.Close()
	s.opts.Bulk = poisonedBulk{}
	first := numberedEvent(1, 1)
	for n := range 20 {
		repeat := first
		repeat.ReceivedAt = first.ReceivedAt.Add(time.Duration(n) * time.Second)
		if err := s.Start(t.Context(), repeat); err != nil {
			t.Fatal(err)
		}
	}

	bulk := bulkDrain{spool: s, held: &heldIDs{ids: map[string]bool{}}, size: 1}
	earlier, _ := bulk.take(t.Context())
	later, _ := bulk.take(t.Context())
	if len(earlier.rows) != 1 || len(later.rows) != 0 {
		t.Errorf("two batches at once have %d and %d deliveries", len(earlier.rows), len(later.rows))
	}
	bulk.release(earlier)
	bulk.release(later)

	s.opts.Bulk = nil
	drainAll(t, s)
	if len(temporal.started) != 1 || !temporal.started[0].ReceivedAt.Equal(first.ReceivedAt) {
		t.Errorf("started %v", temporal.started)
	}
}
