package spool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"
	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/testenv"
	_ "github.com/perch/perch/internal/testenv/seeded"
)

// fakeTemporal records the events that the spool starts. The end-to-end tests use the real Temporal.
type fakeTemporal struct {
	mu sync.Mutex
	// errorFor decides whether a start fails. Nil means that every start succeeds.
	errorFor func(event.Event) error
	started  []event.Event
}

func (f *fakeTemporal) Start(_ context.Context, ev event.Event) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.errorFor != nil {
		if err := f.errorFor(ev); err != nil {
			return err
		}
	}
	f.started = append(f.started, ev)
	return nil
}

func (f *fakeTemporal) setErrors(errorFor func(event.Event) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.errorFor = errorFor
}

func unavailable(event.Event) error { return errors.New("unavailable") }

func openSpool(t rapid.TB, path string, temporal *fakeTemporal, maxBytes int64) *Spool {
	t.Helper()
	s, err := Open(context.Background(), Options{
		Path:     path,
		Next:     temporal,
		MaxBytes: maxBytes,
		Logger:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// numberedEvent returns an event whose id and Unix time of receipt are both n.
func numberedEvent(n, bodySize int) event.Event {
	return event.Event{
		Source:     "s",
		ID:         fmt.Sprintf("%04d", n),
		ReceivedAt: time.Unix(int64(n), 0).UTC(),
		Body:       []byte(strings.Repeat("x", bodySize)),
	}
}

// drainAll runs Drain until the queue is empty and the file has been shrunk.
func drainAll(t *testing.T, s *Spool) Stats {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { s.Drain(ctx) })
	testenv.Eventually(t, func() error {
		if st := s.snapshot(); st.depth > 0 || st.freedBytes > shrinkAfterBytes {
			return fmt.Errorf("the spool has not drained: %d events, and %d bytes to give back", st.depth, st.freedBytes)
		}
		return nil
	})
	stop()
	wg.Wait()
	stats := s.Stats()
	return stats
}

func TestEventsSurviveReopeningUnchanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool.db")
	rapid.Check(t, func(t *rapid.T) {
		ev := numberedEvent(1, 0)
		ev.ID = string(rapid.SliceOf(rapid.Byte()).Draw(t, "id"))
		ev.Body = rapid.SliceOfN(rapid.Byte(), 1, -1).Draw(t, "body")

		s := openSpool(t, path, &fakeTemporal{errorFor: unavailable}, 1<<20)
		if err := s.Start(context.Background(), ev); err != nil {
			t.Fatal(err)
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}

		temporal := &fakeTemporal{}
		s = openSpool(t, path, temporal, 1<<20)
		defer s.Close()
		if _, err := s.drainBatch(context.Background(), drainBatchSize, nil); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(temporal.started, []event.Event{ev}) {
			t.Fatalf("started %+v, want %+v", temporal.started, ev)
		}
	})
}

func TestFullSpoolRejectsEventsThenDrainsInOrderAndShrinks(t *testing.T) {
	temporal := &fakeTemporal{errorFor: unavailable}
	dir := t.TempDir()
	s := openSpool(t, filepath.Join(dir, "spool.db"), temporal, 5<<20)
	defer s.Close()

	spooled := 0
	for s.Start(t.Context(), numberedEvent(spooled, 10<<10)) == nil {
		spooled++
	}
	if spooled < 450 || spooled > 461 {
		t.Fatalf("spooled %d events, want nine tenths of 512", spooled)
	}
	if err := s.Ready(); err != nil {
		t.Fatalf("Ready() = %v, although other classes have room", err)
	}
	if err := s.Start(t.Context(), numberedEvent(0, 1<<20)); !errors.Is(err, errFull) {
		t.Fatalf("Start() = %v, want %v", err, errFull)
	}
	if err := s.Ready(); !errors.Is(err, errFull) {
		t.Fatalf("Ready() = %v, want %v", err, errFull)
	}
	if until := s.Progress("").UntilFor("", "*"); until.After(time.Unix(0, 0)) {
		t.Fatalf("the spool has drained until %v, which is after the first queued event", until)
	}

	temporal.setErrors(nil)
	stats := drainAll(t, s)
	if stats.Bytes != 0 || len(temporal.started) != spooled {
		t.Errorf("started %d of %d events, and the stats are %+v", len(temporal.started), spooled, stats)
	}
	for position, ev := range temporal.started {
		lateBy := position - int(ev.ReceivedAt.Unix())
		if lateBy > drainBatchSize || lateBy < -drainConcurrency {
			t.Errorf("event %s was started at position %d", ev.ID, position)
		}
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, _ := file.Info(); info.Size() > 1<<20 {
			t.Errorf("%s still takes %d bytes", file.Name(), info.Size())
		}
	}
}

func TestRejectedEventsAreDeadLetteredAndDoNotBlockTheQueue(t *testing.T) {
	temporal := &fakeTemporal{errorFor: unavailable}
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), temporal, 1<<20)
	defer s.Close()
	for i := range 1000 {
		if err := s.Start(t.Context(), numberedEvent(i, 1)); err != nil {
			t.Fatal(err)
		}
	}

	errorsByID := map[string]error{
		"0000": serviceerror.NewInvalidArgument("never"),
		"0001": errors.New("looks transient"),
		"0002": event.ErrDuplicate,
	}
	temporal.setErrors(func(ev event.Event) error { return errorsByID[ev.ID] })
	stats := drainAll(t, s)
	if stats.DeadLettered != 2 || len(temporal.started) != 997 {
		t.Fatalf("started %d events, and the stats are %+v", len(temporal.started), stats)
	}
	deadLetters, _ := s.DeadLetters(t.Context(), 10)
	if deadLetters[0].DeadLetterReason != "never" || deadLetters[1].ID != "0001" {
		t.Fatalf("the dead letters are %+v", deadLetters)
	}

	temporal.setErrors(nil)
	if err := s.Retry(t.Context(), deadLetters[0]); err != nil {
		t.Fatal(err)
	}
	if err := s.Drop(t.Context(), deadLetters[1]); err != nil {
		t.Fatal(err)
	}
	stats = drainAll(t, s)
	if stats != (Stats{MaxBytes: 1 << 20}) {
		t.Errorf("the spool is not empty: %+v", stats)
	}
	if !slices.ContainsFunc(temporal.started, func(ev event.Event) bool { return ev.ID == "0000" }) {
		t.Error("the retried event was not started")
	}
}

func TestDamagedRowIsDeadLetteredUnderItsWorkflowID(t *testing.T) {
	s := openSpool(t, filepath.Join(t.TempDir(), "spool.db"), &fakeTemporal{errorFor: unavailable}, 1<<20)
	defer s.Close()
	ev := numberedEvent(1, 1)
	ev.IDPrefix = "shop:"
	if err := s.Start(t.Context(), ev); err != nil {
		t.Fatal(err)
	}
	if _, err := s.db.Exec(`UPDATE events SET header = 'not JSON'`); err != nil {
		t.Fatal(err)
	}

	if _, err := s.drainBatch(t.Context(), drainBatchSize, nil); err != nil {
		t.Fatal(err)
	}
	row, err := s.Find(t.Context(), "shop:0001")
	if err != nil || row == nil {
		t.Fatalf("Find() = %v, %v", row, err)
	}
	const wantReason = "the spooled row cannot be read: it is damaged"
	if row.DeadLetterReason != wantReason || !errors.Is(row.Unreadable, errUnreadable) {
		t.Errorf("the row is %+v", row)
	}
}

func TestNewerFormatIsRejected(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool.db")
	s := openSpool(t, path, &fakeTemporal{}, 1)
	_, _ = s.db.Exec(`PRAGMA user_version = 2`)
	_ = s.Close()

	_, err := Open(t.Context(), Options{Path: path})
	if err == nil || !strings.Contains(err.Error(), "a newer Perch") {
		t.Errorf("Open() = %v, want an error about a newer Perch", err)
	}
}
