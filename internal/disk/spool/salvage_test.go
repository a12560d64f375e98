package spool

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/testenv/damage"
)

// fillSpool spools events with bodies of these sizes, and returns the open spool and the bodies by id.
func fillSpool(t rapid.TB, path string, sizes ...int) (*Spool, map[string][]byte) {
	s := openSpool(t, path, &fakeTemporal{errorFor: unavailable}, 1<<30)
	bodies := map[string][]byte{}
	for n, size := range sizes {
		ev := numberedEvent(n+1, size)
		bodies[ev.ID] = ev.Body
		if err := s.Start(context.Background(), ev); err != nil {
			t.Fatal(err)
		}
	}
	return s, bodies
}

// salvageRows salvages a spool, and returns the report and the rows of the new spool.
func salvageRows(t rapid.TB, path string) (Salvaged, []Row) {
	ctx := context.Background()
	found, err := Salvage(ctx, path, path+".new", nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := sqlite.CheckFile(ctx, path+".new"); err != nil {
		t.Fatal(err)
	}
	s := openSpool(t, path+".new", nil, 1<<30)
	defer s.Close()
	rows, err := s.readRows(ctx, `ORDER BY seq`)
	if err != nil {
		t.Fatal(err)
	}
	return found, rows
}

// mixedSizes has rows that share a page, that fill one, and that overflow by one page and by several.
func mixedSizes() (sizes []int) {
	for range 3 {
		sizes = append(sizes, 0, 10, 700, 700, 3900, 4100, 9000, 20000)
	}
	return sizes
}

func TestSalvageLosesOnlyTheRowsOnABadPage(t *testing.T) {
	sound := t.TempDir()
	s, bodies := fillSpool(t, filepath.Join(sound, "spool.db"), mixedSizes()...)
	s.Close()
	content, _ := os.ReadFile(filepath.Join(sound, "spool.db"))
	newFolder := t.TempDir

	rapid.Check(t, func(t *rapid.T) {
		folder := newFolder()
		damage.CopyFolder(t, sound, folder)
		path := filepath.Join(folder, "spool.db")
		number := rapid.Int64Range(1, damage.PageCount(t, path)).Draw(t, "page")
		page := content[(number-1)*sqlite.PageSize:][:sqlite.PageSize]
		bad := make([]byte, sqlite.PageSize)
		if rapid.Bool().Draw(t, "garbled") {
			copy(bad, page)
			copy(bad[rapid.IntRange(0, sqlite.PageSize-1).Draw(t, "at"):], rapid.SliceOf(rapid.Byte()).Draw(t, "noise"))
		}
		damage.WritePage(t, path, number, bad)

		found, rows := salvageRows(t, path)
		saved := map[string]bool{}
		queued := 0
		for _, row := range rows {
			if row.Unreadable == nil {
				saved[row.ID] = true
				queued++
			}
			if want, sent := bodies[row.ID]; row.Unreadable == nil && (!sent || !bytes.Equal(row.Body, want)) {
				t.Fatalf("the event %q was changed", row.ID)
			}
			if row.Unreadable != nil && row.DeadLetterReason == "" {
				t.Fatalf("the event %q is unreadable, but is not dead-lettered", row.ID)
			}
		}
		// A page that has no row's start on it belongs to one row at most.
		mayLose := max(1, bytes.Count(page, []byte(checksumStart)))
		if len(saved) < len(bodies)-mayLose || found.Saved != queued {
			t.Fatalf("saved %d of %d events, and reported: %v", len(saved), len(bodies), found)
		}
	})
}

func TestSalvageReadsTheLogThatACrashLeft(t *testing.T) {
	inUse, crashed := t.TempDir(), t.TempDir()
	s, bodies := fillSpool(t, filepath.Join(inUse, "spool.db"), mixedSizes()...)
	defer s.Close()
	if _, err := s.db.Exec(`PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM events WHERE seq <= 10`); err != nil {
		t.Fatal(err)
	}
	if err := s.Start(t.Context(), numberedEvent(99, 9000)); err != nil {
		t.Fatal(err)
	}
	damage.CopyFolder(t, inUse, crashed)
	damage.ZeroHeader(t, filepath.Join(crashed, "spool.db"))

	found, rows := salvageRows(t, filepath.Join(crashed, "spool.db"))
	want := Salvaged{Saved: len(bodies) - 10 + 1, Oldest: time.Unix(11, 0).UTC()}
	if found != want || rows[len(rows)-1].ID != "0099" {
		t.Errorf("got %+v, want %+v", found, want)
	}
}

func TestARowWithADamagedBodyIsDeadLetteredAndHasNoAge(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spool.db")
	temporal := &fakeTemporal{errorFor: unavailable}
	s := openSpool(t, path, temporal, 1<<30)
	defer s.Close()
	for _, id := range []string{"damaged", "sound"} {
		ev := event.Event{Source: "s", ID: id, ReceivedAt: time.Now().Add(-time.Hour), Body: []byte("body")}
		if err := s.Start(t.Context(), ev); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := s.db.Exec(`UPDATE events SET body = zeroblob(4) WHERE id = 'damaged'`); err != nil {
		t.Fatal(err)
	}
	if stats := s.Stats(); int(stats.OldestAge/3600) != 1 {
		t.Errorf("Stats() = %+v; want an age of one hour", stats)
	}
	temporal.setErrors(nil)
	stats := drainAll(t, s)
	if got := fmt.Sprint(stats.DeadLettered, len(temporal.started)); got != "1 1" || temporal.started[0].ID != "sound" {
		t.Errorf("got %+v, and started %v", stats, temporal.started)
	}
}
