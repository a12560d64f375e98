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
	noon    = time.Date(2026, time.October, 20, 12, 0, 0, 0, time.UTC)
	bird, _ = scheme.Bird(scheme.NewSecret())
	serial  atomic.Int64

	background = context.Background()
)

// TestStore is one suite, on both databases. The first test finds them empty,
// and the last two empty and spoil them.
func TestStore(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{
		"sqlite":   func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "a b?#%.db") },
		"postgres": func(t *testing.T) string { return testenv.Postgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			url := url(t)
			t.Run("processes start at once", func(t *testing.T) {
				var starting sync.WaitGroup
				for range 4 {
					starting.Go(func() { ok(t, open(t, url).Migrate(t.Context())) })
				}
				starting.Wait()
			})
			s := open(t, url)
			t.Run("any order gives one status", func(t *testing.T) { rapid.Check(t, func(t *rapid.T) { anyOrder(t, s) }) })
			t.Run("racing events each get a version", func(t *testing.T) { racingEvents(t, s) })
			t.Run("a racing wait is never missed", func(t *testing.T) { racingWaits(t, s) })
			t.Run("one claim wins", func(t *testing.T) { racingClaims(t, s) })
			t.Run("a body lasts as long as its workflow", func(t *testing.T) { bodies(t, s) })
			t.Run("pruning keeps versions growing", func(t *testing.T) { pruning(t, s) })
			t.Run("a newer store is refused", func(t *testing.T) {
				_, err := s.exec(t.Context(), `INSERT INTO perch_migrations (version_id, is_applied) VALUES (9999, true)`)
				ok(t, err)
				same(t, errors.Is(open(t, url).Migrate(t.Context()), ErrTooNew), true)
			})
		})
	}
}

func open(t *testing.T, url string) *Store {
	s, err := Open(url)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func ok(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func same[T any](t rapid.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func freshSource() string { return fmt.Sprint("source", serial.Add(1)) }

func about(source, resource, eventType string, id int) event.Event {
	return event.Event{Source: source, Resource: resource, Type: eventType, ID: fmt.Sprint("msg_", id), ReceivedAt: noon, Body: []byte("{\x00\xff}")}
}

func record(t rapid.TB, s *Store, ev event.Event) Resource {
	resource, err := s.Record(background, ev, bird.(scheme.Tracker).Track(ev))
	ok(t, err)
	return resource
}

func anyOrder(t *rapid.T, s *Store) {
	family := rapid.SampledFrom([]struct{ resources, types []string }{
		{[]string{"r", "r/a", "r/b"}, []string{"email.scheduled", "email.accepted", "email.delivered", "email.bounced", "email.complained", "email.opened", "email.new"}},
		{[]string{"r"}, []string{"sms.accepted", "sms.sent", "sms.failed", "sms.expired", "sms.undelivered", "sms.delivered"}},
		{[]string{"r"}, []string{"preference.granted", "preference.revoked", "preference.deleted"}},
	}).Draw(t, "family")
	times := rapid.SampledFrom([]time.Time{{}, time.Unix(0, 0), noon, noon.Add(time.Nanosecond), noon.Add(time.Second), noon.AddDate(7000, 0, 0)})
	var events []event.Event
	for i := range rapid.IntRange(1, 7).Draw(t, "events") {
		ev := about("", rapid.SampledFrom(family.resources).Draw(t, "resource"), rapid.SampledFrom(family.types).Draw(t, "type"), i)
		ev.Time = times.Draw(t, "time")
		events = append(events, ev)
	}
	outcome := func(events []event.Event) (Resource, []Entry) {
		source, versions := freshSource(), map[string]int64{}
		for _, ev := range events {
			ev.Source = source
			version := record(t, s, ev).Version
			same(t, version >= max(versions[ev.Resource], 1), true)
			versions[ev.Resource] = version
		}
		resource, err := s.Resource(background, source, "r")
		ok(t, err)
		timeline, err := s.Timeline(background, source, "r", 100)
		ok(t, err)
		return Resource{Status: resource.Status, Parts: resource.Parts}, timeline
	}
	want, wantTimeline := outcome(events)
	repeated := slices.Concat(events, rapid.SliceOfN(rapid.SampledFrom(events), 0, 3).Draw(t, "repeats"))
	got, gotTimeline := outcome(rapid.Permutation(repeated).Draw(t, "order"))
	same(t, got, want)
	same(t, gotTimeline, wantTimeline)
	same(t, len(gotTimeline), len(events))
}

func racingEvents(t *testing.T, s *Store) {
	source := freshSource()
	var racing sync.WaitGroup
	for i := range 40 {
		racing.Go(func() { record(t, s, about(source, "r", []string{"sms.delivered", "sms.sent"}[min(i/2, 1)], i/2)) })
	}
	racing.Wait()
	resource, err := s.Resource(t.Context(), source, "r")
	ok(t, err)
	same(t, resource, Resource{Key: "r", Source: source, Status: "delivered", Version: 20, Parts: map[string]int{}})
}

func racingWaits(t *testing.T, s *Store) {
	for range 50 {
		ev := about(freshSource(), "r/a", "email.delivered", 1)
		wait := Wait{Source: ev.Source, Resource: "r", WorkflowID: "w", Step: "h/s", Types: []string{"email.d*"}, Deadline: noon}
		var found, woken bool
		var racing sync.WaitGroup
		racing.Go(func() {
			ok(t, s.Watch(t.Context(), wait))
			ok(t, s.Search(t.Context(), wait, func(seen event.Event) bool {
				found = string(seen.Body) == string(ev.Body)
				return true
			}))
		})
		racing.Go(func() {
			record(t, s, ev)
			waits, err := s.Waiters(t.Context(), ev, "r")
			ok(t, err)
			woken = len(waits) == 1
		})
		racing.Wait()
		same(t, found || woken, true)

		ok(t, s.Unwatch(t.Context(), wait))
		waits, err := s.Waiters(t.Context(), ev, "r")
		ok(t, err)
		same(t, len(waits), 0)
	}
}

func racingClaims(t *testing.T, s *Store) {
	holders := make([]string, 20)
	var racing sync.WaitGroup
	for i := range holders {
		racing.Go(func() {
			var err error
			holders[i], err = s.Claim(t.Context(), "h", "a\x00b", fmt.Sprint("msg_", i))
			ok(t, err)
		})
	}
	racing.Wait()
	same(t, len(slices.Compact(holders)), 1)
	other, err := s.Claim(t.Context(), "h", "a\x01b", "other")
	ok(t, err)
	same(t, other, "other")
}

func pruning(t *testing.T, s *Store) {
	source := freshSource()
	var before Resource
	for i := range pruneBatch + 1 {
		before = record(t, s, about(source, "r", "sms.sent", i))
	}
	ok(t, s.Prune(t.Context(), noon))
	kept, err := s.Timeline(t.Context(), source, "r", 1000)
	ok(t, err)
	same(t, len(kept), pruneBatch+1)

	_, err = s.exec(t.Context(), `UPDATE perch_once SET claimed_at = $1`, stamp(time.Now().Add(-leastClaim)))
	ok(t, err)
	_, err = s.Claim(t.Context(), "h", "of today", "e")
	ok(t, err)
	ok(t, s.Prune(t.Context(), slices.MaxFunc([]time.Time{noon, time.Now()}, time.Time.Compare).Add(time.Hour)))
	for table, want := range map[string]int{"perch_timeline": 0, "perch_resources": 0, "perch_once": 1, "perch_waits": 0} {
		var rows int
		ok(t, s.read.QueryRow(`SELECT count(*) FROM `+table).Scan(&rows))
		same(t, rows, want)
	}
	same(t, record(t, s, about(source, "r", "sms.delivered", 0)).Version > before.Version, true)
}

func bodies(t *testing.T, s *Store) {
	body := []byte("\x00perch\xff")
	for _, id := range []string{"asleep", "gone", "gone"} {
		ok(t, s.PutBody(background, id, "digest", body))
	}
	remembers := func(_ context.Context, id string) (bool, error) { return id == "asleep", nil }
	kept := func(id string) bool {
		got, err := s.Body(background, id, "digest")
		return err == nil && slices.Equal(got, body)
	}
	ok(t, s.PruneBodies(background, time.Now().Add(-time.Hour), remembers))
	same(t, kept("gone"), true)
	down := errors.New("no answer")
	same(t, errors.Is(s.PruneBodies(background, time.Now().Add(time.Hour), func(context.Context, string) (bool, error) { return false, down }), down), true)
	same(t, kept("gone"), true)
	ok(t, s.PruneBodies(background, time.Now().Add(time.Hour), remembers))
	same(t, []bool{kept("asleep"), kept("gone")}, []bool{true, false})
}
