package ops

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// minScanReuse is the least time for which the result of a scan is reused. A slow scan is
	// reused for scanReuseFactor times as long as it took, but not for over maxScanReuse.
	minScanReuse    = 2 * time.Second
	maxScanReuse    = time.Minute
	scanReuseFactor = 10
	// scanTimeout limits a scan. It is also the age up to which a result serves while the next scan is late.
	scanTimeout = 5 * time.Minute
)

// scanFunc looks for stranded runs. It may reuse parts of the previous result.
type scanFunc func(ctx context.Context, previous strandedRuns) (strandedRuns, error)

// strandedCache lets the console, the metrics and the alerts share one scan. Its zero value is ready to use.
type strandedCache struct {
	mu         sync.Mutex
	latest     strandedRuns
	scannedAt  time.Time
	reuseUntil time.Time
	// running is nil unless a scan is in progress.
	running *runningScan
}

type runningScan struct {
	// done is closed once err is set.
	done chan struct{}
	err  error
	// outdated says that an operator has acted since the scan began.
	outdated bool
}

// get returns a recent result, and scans if there is none. A scan outlives the request
// that started it, so one that is too slow for any request still serves the later ones.
func (c *strandedCache) get(ctx context.Context, scan scanFunc) (strandedRuns, error) {
	running := c.startIfDue(ctx, scan)
	if running == nil {
		return c.peek(), nil
	}
	select {
	case <-running.done:
		return c.peek(), running.err
	case <-ctx.Done():
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.scannedAt) > scanTimeout {
		return strandedRuns{}, fmt.Errorf("looking for stranded events: %w", ctx.Err())
	}
	return c.latest, nil
}

// peekRecent returns the latest result if it is recent, and otherwise an empty one. It never scans.
func (c *strandedCache) peekRecent() strandedRuns {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.scannedAt) > maxScanReuse {
		return strandedRuns{}
	}
	return c.latest
}

// peek returns the latest result, however old it is.
func (c *strandedCache) peek() strandedRuns {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// expire keeps the latest result from being reused.
func (c *strandedCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reuseUntil = time.Time{}
	if c.running != nil {
		c.running.outdated = true
	}
}

// startIfDue returns the scan to wait for, or nil if the latest result can be reused.
func (c *strandedCache) startIfDue(ctx context.Context, scan scanFunc) *runningScan {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil && time.Now().After(c.reuseUntil) {
		c.running = &runningScan{done: make(chan struct{})}
		go c.run(context.WithoutCancel(ctx), scan)
	}
	return c.running
}

func (c *strandedCache) run(ctx context.Context, scan scanFunc) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	startedAt := time.Now()
	found, err := scan(ctx, c.peek())

	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.latest = found
		c.scannedAt = time.Now()
	}
	if err == nil && !c.running.outdated {
		reuse := min(max(scanReuseFactor*time.Since(startedAt), minScanReuse), maxScanReuse)
		c.reuseUntil = c.scannedAt.Add(reuse)
	}
	c.running.err = err
	close(c.running.done)
	c.running = nil
}
