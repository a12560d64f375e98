package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/testenv"
	_ "github.com/perch/perch/internal/testenv/seeded"
	"github.com/perch/perch/scheme"
)

var (
	noon          = time.Date(2026, time.October, 20, 12, 0, 0, 0, time.UTC)
	bird, _       = scheme.Bird(scheme.NewSecret())
	sourceCounter atomic.Int64

	background = context.Background()
)

// TestStore runs one suite on both databases. The order of its subtests matters:
// the first needs a new database, the last but one deletes nearly all rows, and
// the last makes the database unusable.
func TestStore(t *testing.T) {
	for name, newDatabase := range map[string]func(*testing.T) string{
		"sqlite":   func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "a b?#%.db") },
		"postgres": func(t *testing.T) string { return testenv.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			url := newDatabase(t)
			t.Run("processes can migrate at the same time", func(t *testing.T) {
				var wg sync.WaitGroup
				for range 4 {
					wg.Go(func() { checkNoError(t, openStore(t, url).Migrate(t.Context())) })
				}
				wg.Wait()
			})
			s := openStore(t, url)
			t.Run("any order gives one status", func(t *testing.T) {
				rapid.Check(t, func(t *rapid.T) { testOrderIndependence(t, s) })
			})
			t.Run("concurrent events each get a version", func(t *testing.T) { testConcurrentRecords(t, s) })
			t.Run("a concurrent wait is never missed", func(t *testing.T) { testConcurrentWaitAndRecord(t, s) })
			t.Run("a wait's result does not depend on the order of recording", func(t *testing.T) {
				rapid.Check(t, func(t *rapid.T) { testSearchByReceipt(t, s) })
			})
			t.Run("a condition lasts as long as its wait", func(t *testing.T) { testWaitCondition(t, s) })
			t.Run("one claim wins", func(t *testing.T) { testConcurrentClaims(t, s) })
			t.Run("a token has one holder, and is never pruned", func(t *testing.T) { testToken(t, s) })
			t.Run("an unfinished event holds its resource", func(t *testing.T) { testHolds(t, s) })
			t.Run("a wait with no deadline lasts as long as its workflow", func(t *testing.T) { testEndlessWaits(t, s) })
			t.Run("a body lasts as long as its workflow", func(t *testing.T) { testBodyPruning(t, s) })
			t.Run("the report's blocks follow its rows", func(t *testing.T) { testReportBlocks(t, s) })
			t.Run("the log follows the retention", func(t *testing.T) { testLogPruning(t, s) })
			t.Run("an erased id stays erased", func(t *testing.T) { testErasedID(t, s, openStore(t, url)) })
			t.Run("a backlog changes no group", func(t *testing.T) {
				rapid.Check(t, func(t *rapid.T) { testABacklogChangesNoGroup(t, s) })
			})
			t.Run("a threshold counts by event time", func(t *testing.T) { testThreshold(t, s) })
			t.Run("a queue has one holder, and the lowest goes first", func(t *testing.T) { testQueue(t, s) })
			t.Run("a rank of another kind makes nothing late", func(t *testing.T) { testRanksOfAnotherKind(t, s) })
			t.Run("several dispatchers keep the order", func(t *testing.T) { testConcurrentGrants(t, s) })
			t.Run("a group keeps its events in the log", func(t *testing.T) { testGroupsKeepTheirEvents(t, s) })
			t.Run("a timed claim counts by arrival", func(t *testing.T) { testClaimWithin(t, s) })
			t.Run("planning and the bulk drain cannot both claim an id", func(t *testing.T) { testOneClaimOnAnID(t, s) })
			t.Run("a node's progress is known for each class", func(t *testing.T) { testProgressByClass(t, s) })
			t.Run("pruning keeps versions growing", func(t *testing.T) { testPruning(t, s) })
			t.Run("a newer store is refused", func(t *testing.T) {
				_, err := s.exec(t.Context(), `INSERT INTO perch_migrations (version_id, is_applied) VALUES (9999, true)`)
				checkNoError(t, err)
				checkEqual(t, errors.Is(openStore(t, url).Migrate(t.Context()), ErrTooNew), true)
			})
		})
	}
}

func openStore(t *testing.T, url string) *Store {
	s, err := Open(url)
	checkNoError(t, err)
	t.Cleanup(func() { checkNoError(t, s.Close()) })
	return s
}

func checkNoError(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func checkEqual[T any](t rapid.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func uniqueSource() string { return fmt.Sprint("source", sourceCounter.Add(1)) }

func newEvent(source, resource, eventType string, id int) event.Event {
	return event.Event{
		Source:     source,
		Resource:   resource,
		Type:       eventType,
		ID:         fmt.Sprint("msg_", id),
		ReceivedAt: noon,
		Body:       []byte("{\x00\xff}"),
	}
}

func record(t rapid.TB, s *Store, ev event.Event) Resource {
	resource, err := s.Record(background, ev, bird.(scheme.Tracker).Track(ev))
	checkNoError(t, err)
	return resource
}

func testOrderIndependence(t *rapid.T, s *Store) {
	family := rapid.SampledFrom([]struct{ resources, types []string }{
		{[]string{"r", "r/a", "r/b"}, []string{"email.scheduled", "email.accepted", "email.delivered", "email.bounced", "email.complained", "email.opened", "email.new"}},
		{[]string{"r"}, []string{"sms.accepted", "sms.sent", "sms.failed", "sms.expired", "sms.undelivered", "sms.delivered"}},
		{[]string{"r"}, []string{"preference.granted", "preference.revoked", "preference.deleted"}},
	}).Draw(t, "family")
	times := rapid.SampledFrom([]time.Time{
		{}, time.Unix(0, 0), noon, noon.Add(time.Nanosecond), noon.Add(time.Second), noon.AddDate(7000, 0, 0),
	})
	var events []event.Event
	for i := range rapid.IntRange(1, 7).Draw(t, "events") {
		resource := rapid.SampledFrom(family.resources).Draw(t, "resource")
		eventType := rapid.SampledFrom(family.types).Draw(t, "type")
		ev := newEvent("", resource, eventType, i)
		ev.Time = times.Draw(t, "time")
		events = append(events, ev)
	}
	// recordAll records the events under a new source, and returns the resulting state of resource "r".
	recordAll := func(events []event.Event) (Resource, []Entry) {
		source := uniqueSource()
		versions := map[string]int64{}
		for _, ev := range events {
			ev.Source = source
			version := record(t, s, ev).Version
			checkEqual(t, version >= max(versions[ev.Resource], 1), true)
			versions[ev.Resource] = version
		}
		resource, err := s.Resource(background, source, "r")
		checkNoError(t, err)
		timeline, err := s.Timeline(background, source, "r", 100)
		checkNoError(t, err)
		return Resource{Status: resource.Status, Parts: resource.Parts}, timeline
	}
	want, wantTimeline := recordAll(events)
	repeated := slices.Concat(events, rapid.SliceOfN(rapid.SampledFrom(events), 0, 3).Draw(t, "repeats"))
	got, gotTimeline := recordAll(rapid.Permutation(repeated).Draw(t, "order"))
	checkEqual(t, got, want)
	checkEqual(t, gotTimeline, wantTimeline)
	checkEqual(t, len(gotTimeline), len(events))
}

func testConcurrentRecords(t *testing.T, s *Store) {
	source := uniqueSource()
	var wg sync.WaitGroup
	for i := range 40 {
		// Each of the 20 events is recorded twice.
		id := i / 2
		eventType := "sms.sent"
		if id == 0 {
			eventType = "sms.delivered"
		}
		wg.Go(func() { record(t, s, newEvent(source, "r", eventType, id)) })
	}
	wg.Wait()
	resource, err := s.Resource(t.Context(), source, "r")
	checkNoError(t, err)
	checkEqual(t, resource, Resource{Key: "r", Source: source, Status: "delivered", Version: 20, Parts: map[string]int{}})
}

func testConcurrentWaitAndRecord(t *testing.T, s *Store) {
	for range 50 {
		ev := newEvent(uniqueSource(), "r/a", "email.delivered", 1)
		wait := Wait{
			Source:     ev.Source,
			Resource:   "r",
			WorkflowID: "w",
			Step:       "h/s",
			Types:      []string{"email.d*"},
			Deadline:   noon,
		}
		var found, notified bool
		var wg sync.WaitGroup
		wg.Go(func() {
			checkNoError(t, s.Watch(t.Context(), wait))
			checkNoError(t, s.Search(t.Context(), wait, func(seen event.Event) bool {
				found = string(seen.Body) == string(ev.Body)
				return true
			}))
		})
		wg.Go(func() {
			record(t, s, ev)
			waits, err := s.Waiters(t.Context(), ev, "r")
			checkNoError(t, err)
			notified = len(waits) == 1
		})
		wg.Wait()
		checkEqual(t, found || notified, true)

		checkNoError(t, s.Unwatch(t.Context(), wait))
		waits, err := s.Waiters(t.Context(), ev, "r")
		checkNoError(t, err)
		checkEqual(t, len(waits), 0)
	}
}

func testConcurrentClaims(t *testing.T, s *Store) {
	holders := make([]string, 20)
	var wg sync.WaitGroup
	for i := range holders {
		wg.Go(func() {
			var err error
			holders[i], err = s.Claim(t.Context(), "h", "a\x00b", fmt.Sprint("msg_", i))
			checkNoError(t, err)
		})
	}
	wg.Wait()
	checkEqual(t, len(slices.Compact(holders)), 1)
	other, err := s.Claim(t.Context(), "h", "a\x01b", "other")
	checkNoError(t, err)
	checkEqual(t, other, "other")
}

func testPruning(t *testing.T, s *Store) {
	source := uniqueSource()
	var before Resource
	for i := range pruneBatchSize + 1 {
		before = record(t, s, newEvent(source, "r", "sms.sent", i))
	}
	checkNoError(t, s.Prune(t.Context(), noon))
	kept, err := s.Timeline(t.Context(), source, "r", 1000)
	checkNoError(t, err)
	checkEqual(t, len(kept), pruneBatchSize+1)

	// The existing claims become old enough to prune, and one new claim must survive.
	_, err = s.exec(t.Context(), `UPDATE perch_once SET claimed_at = $1`, timeArg(time.Now().Add(-minClaimRetention)))
	checkNoError(t, err)
	_, err = s.Claim(t.Context(), "h", "of today", "e")
	checkNoError(t, err)
	newestRow := slices.MaxFunc([]time.Time{noon, time.Now()}, time.Time.Compare)
	checkNoError(t, s.Prune(t.Context(), newestRow.Add(time.Hour)))
	wantRows := map[string]int{"perch_timeline": 0, "perch_resources": 0, "perch_once": 1, "perch_waits": 0}
	for table, want := range wantRows {
		var rows int
		checkNoError(t, s.readDB.QueryRow(`SELECT count(*) FROM `+table).Scan(&rows))
		checkEqual(t, rows, want)
	}
	after := record(t, s, newEvent(source, "r", "sms.delivered", 0))
	checkEqual(t, after.Version > before.Version, true)
}

func testBodyPruning(t *testing.T, s *Store) {
	body := []byte("\x00perch\xff")
	for _, id := range []string{"sleeping", "gone", "gone"} {
		checkNoError(t, s.PutBody(background, id, "digest", body))
	}
	workflowExists := func(_ context.Context, id string) (bool, error) { return id == "sleeping", nil }
	kept := func(id string) bool {
		got, err := s.Body(background, id, "digest")
		return err == nil && slices.Equal(got, body)
	}
	checkNoError(t, s.PruneBodies(background, time.Now().Add(-time.Hour), workflowExists))
	checkEqual(t, kept("gone"), true)

	errUnavailable := errors.New("unavailable")
	failingCheck := func(context.Context, string) (bool, error) { return false, errUnavailable }
	err := s.PruneBodies(background, time.Now().Add(time.Hour), failingCheck)
	checkEqual(t, errors.Is(err, errUnavailable), true)
	checkEqual(t, kept("gone"), true)
	checkNoError(t, s.PruneBodies(background, time.Now().Add(time.Hour), workflowExists))
	checkEqual(t, []bool{kept("sleeping"), kept("gone")}, []bool{true, false})

	// Under a short retention, the next round asks again.
	workflowExists = func(_ context.Context, id string) (bool, error) { return id != "sleeping", nil }
	checkNoError(t, s.PruneBodies(background, time.Now().Add(time.Hour+pruneInterval), workflowExists))
	checkEqual(t, kept("sleeping"), false)
}
