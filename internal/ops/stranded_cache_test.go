package ops

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// slowScan counts its calls, takes the given time, and then returns its error.
type slowScan struct {
	takes time.Duration
	err   error
	calls int
}

func (s *slowScan) scan(context.Context, strandedRuns) (strandedRuns, error) {
	s.calls++
	time.Sleep(s.takes)
	return strandedRuns{replaced: map[string]bool{"run": true}}, s.err
}

func TestAScanIsReusedUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache strandedCache
		scans := &slowScan{takes: time.Second}
		expectCalls := func(when string, want int) {
			t.Helper()
			if _, err := cache.get(t.Context(), scans.scan); err != nil || scans.calls != want {
				t.Errorf("%s: got %d scans and the error %v, want %d", when, scans.calls, err, want)
			}
		}
		expectCalls("at first", 1)
		time.Sleep(9 * time.Second)
		expectCalls("soon after", 1)
		cache.expire()
		expectCalls("after an action", 2)
		time.Sleep(11 * time.Second)
		expectCalls("much later", 3)

		cache.expire()
		scans.err = errors.New("unavailable")
		if _, err := cache.get(t.Context(), scans.scan); !errors.Is(err, scans.err) {
			t.Errorf("after a failed scan: got the error %v", err)
		}
	})
}

func TestAScanThatOutlastsARequestServesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cache strandedCache
		scans := &slowScan{takes: 3 * time.Second}
		request := func() (strandedRuns, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			return cache.get(ctx, scans.scan)
		}
		if _, err := request(); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first request got the error %v", err)
		}
		if found, err := request(); err != nil || !found.replaced["run"] || scans.calls != 1 {
			t.Errorf("the second request got %+v and the error %v, after %d scans", found, err, scans.calls)
		}
	})
}
