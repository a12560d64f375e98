package bird

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
)

func TestWindowsCoverEveryMissedEventWithinTheLimit(t *testing.T) {
	const limit = 4
	rapid.Check(t, func(t *rapid.T) {
		all, crowd := map[string]Attempt{}, map[int64]int{}
		for i := range rapid.IntRange(0, 60).Draw(t, "attempts") {
			at := rapid.Int64Range(1, 30).Draw(t, "at")
			if crowd[at]++; crowd[at] <= limit {
				all[fmt.Sprint(i)] = Attempt{
					ID: fmt.Sprint(i), EventID: fmt.Sprint("e", rapid.IntRange(0, 20).Draw(t, "event")), At: time.UnixMilli(at),
					Status: rapid.SampledFrom([]string{failed, failed, failed, delivered, "pending"}).Draw(t, "status"),
					Code:   rapid.SampledFrom([]int{0, 503, 503, 413}).Draw(t, "code"),
				}
			}
		}
		h := History{Deliveries: group(all)}
		covered, counted := map[string]bool{}, 0
		for _, w := range h.windows(limit) {
			selected := 0
			for _, d := range h.Deliveries {
				if slices.ContainsFunc(d.Attempts, func(a Attempt) bool {
					return a.Status == failed && !a.At.Before(w.Since) && (w.Until.IsZero() || !a.At.After(w.Until))
				}) {
					selected, covered[d.EventID] = selected+1, true
				}
			}
			if counted += w.Events; selected > limit || w.Events == 0 {
				t.Fatalf("%+v selects %d events", w, selected)
			}
		}
		for _, d := range h.Deliveries {
			if d.Missed() && !d.Hopeless() {
				if counted--; !covered[d.EventID] {
					t.Fatalf("%+v is left out", d)
				}
			}
		}
		if counted != 0 {
			t.Fatalf("the windows' counts are off by %d", counted)
		}
	})
}
