package timetext_test

import (
	"testing"
	"time"

	"github.com/perch/perch/internal/text/timetext"
)

// FuzzParse reads any text as a duration and as a period. A duration must survive being formatted.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1d12h", " 1.5ms", "-3d", "240000h", "2026-10-20 09:30", "2026-10-20T09:00:00+02:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if d, err := timetext.ParseDuration(written); err == nil {
			again, err := timetext.ParseDuration(timetext.FormatDuration(d))
			if err != nil || again != d {
				t.Errorf("%v was read as %v, %v", d, again, err)
			}
		}
		first, last, err := timetext.ParsePeriod(written, time.Unix(1792486800, 0), time.UTC)
		if err == nil && last.Before(first) {
			t.Errorf("the period ends at %v, before %v", last, first)
		}
	})
}
