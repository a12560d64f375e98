package bird

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	// ReplaysPerDay is an organization's quota for one UTC day.
	ReplaysPerDay = 20
	// eventsPerReplay is how many events one replay covers, oldest first.
	eventsPerReplay = 10_000

	nameQuotaExceeded = "WebhookReplayQuotaExceeded"
)

// Window is one replay: Bird resends each event that failed in it, bounds included.
type Window struct {
	Since time.Time `json:"since"`
	// Until is zero for the present, so that Bird sees every later success.
	Until time.Time `json:"until,omitzero"`
	// Events counts the missed events that no earlier window covers.
	Events int `json:"events"`
}

// Windows plans replays that cover every missed event for which there is hope.
func (h History) Windows() []Window { return h.windows(eventsPerReplay) }

func (h History) windows(limit int) (windows []Window) {
	type failure struct {
		event int
		at    time.Time
		// needed marks the last failure of an event that is wanted.
		needed bool
	}
	var failures []failure
	for i, d := range h.Deliveries {
		needed := d.Missed() && !d.Hopeless()
		for _, a := range slices.Backward(d.Attempts) {
			if a.Status == failed {
				failures, needed = append(failures, failure{i, a.At.Truncate(time.Millisecond), needed}), false
			}
		}
	}
	slices.SortFunc(failures, func(a, b failure) int { return a.at.Compare(b.at) })

	// Any event that failed in a window may count against its limit, wanted or not.
	var inWindow map[int]bool
	for len(failures) > 0 {
		at, needed, fresh := failures[0].at, 0, map[int]bool{}
		size := 0
		for ; size < len(failures) && failures[size].at.Equal(at); size++ {
			if f := failures[size]; !inWindow[f.event] {
				fresh[f.event] = true
			}
			if failures[size].needed {
				needed++
			}
		}
		if inWindow != nil && len(inWindow)+len(fresh) > limit {
			windows[len(windows)-1].Until, inWindow = at.Add(-time.Millisecond), nil
			continue
		}
		if failures = failures[size:]; inWindow == nil && needed == 0 {
			continue
		}
		if inWindow == nil {
			windows, inWindow = append(windows, Window{Since: at}), map[int]bool{}
		}
		windows[len(windows)-1].Events += needed
		for event := range fresh {
			inWindow[event] = true
		}
	}
	return windows
}

// ErrPaused reports an endpoint to which Bird sends nothing.
var ErrPaused = errors.New("the endpoint is paused, so a replay would send nothing; `perch bird connect` resumes it")

// Replay asks for each window in turn, and returns those that Bird took. An
// event gets only one attempt, so it first proves with a test event of the given
// type that the receiver is ready.
func (c *Client) Replay(ctx context.Context, e Endpoint, windows []Window, testType string) (taken []Window, err error) {
	if e.Status == Paused {
		return nil, ErrPaused
	}
	if err := c.Test(ctx, e.ID, testType); err != nil {
		return nil, err
	}
	type request struct {
		Since time.Time `json:"since"`
		Until time.Time `json:"until,omitzero"`
	}
	for _, w := range windows {
		replay := call{method: http.MethodPost, path: "/" + url.PathEscape(e.ID) + "/replay", body: request{w.Since, w.Until}, key: rand.Text()}
		if _, err := do[struct{}](ctx, c, replay); err != nil {
			return taken, err
		}
		taken = append(taken, w)
	}
	return taken, nil
}

// IsQuotaExceeded reports that the organization has had its replays for the day.
func IsQuotaExceeded(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Name == nameQuotaExceeded
}
