package timetext_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
	"github.com/perch/perch/internal/text/timetext"
)

func TestDurations(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"30d":   720 * time.Hour,
		"1d12h": 36 * time.Hour,
		" 15m ": 15 * time.Minute,
	} {
		if got, err := timetext.ParseDuration(s); got != want || err != nil {
			t.Errorf("%q: got %v, %v", s, got, err)
		}
	}
	for _, s := range []string{"", "d", "5", "-1s", "1d-1h", "1.5d", "9999d2562047h"} {
		if got, err := timetext.ParseDuration(s); err == nil {
			t.Errorf("%q: got %v, want an error", s, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(0, 100_000).Draw(t, "count")
		unit := rapid.SampledFrom([]time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour, timetext.Day}).Draw(t, "unit")
		d := time.Duration(count) * unit
		if got, err := timetext.ParseDuration(timetext.FormatDuration(d)); got != d || err != nil {
			t.Fatalf("%q: got %v, %v", timetext.FormatDuration(d), got, err)
		}
	})
}
