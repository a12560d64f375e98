package worker

import (
	"cmp"
	"context"
	"time"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/idle"
)

const (
	// scanPace is the time between two workflows in a scan.
	scanPace = 50 * time.Millisecond
	// The time between scans doubles from firstScanInterval to scanInterval.
	firstScanInterval = 5 * time.Second
	scanInterval      = time.Minute
	// scanRestFactor is how many times longer than a long scan the rest after it is.
	scanRestFactor = 10
)

// keepScanning reads the open workflows now and then, to find the steps that have no reminder.
// Those are left by a crash, by a version of Perch that saved no reminders, and by a destination
// that was always polled under an earlier config.
func (w *Worker) keepScanning(ctx context.Context) {
	workerStartedAt := time.Now()
	health := jobHealth{problems: w.problems, action: "search the open workflows for queued steps"}
	for interval := firstScanInterval; ctx.Err() == nil; interval = min(2*interval, scanInterval) {
		startedAt := time.Now()
		// Most workflows finish at once, so recent ones are left for a later scan.
		before := startedAt.Add(-min(scanInterval, startedAt.Sub(workerStartedAt)))
		scanned, err := w.scan(ctx, before)
		if ctx.Err() == nil {
			health.record(err, time.Now())
		}
		idle.For(ctx, max(interval, scanRestFactor*scanPace*time.Duration(scanned)))
	}
}

// scan notes the pending steps of the workflows that started before a time, and returns how many workflows it read.
func (w *Worker) scan(ctx context.Context, before time.Time) (scanned int, firstErr error) {
	for workflowID, err := range cluster.OpenWorkflows(ctx, w.client, w.taskQueue, before) {
		if err != nil || ctx.Err() != nil {
			return 0, err
		}
		steps, err := cluster.PendingSteps(ctx, w.client, w.taskQueue, workflowID)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
		} else {
			scanned++
		}
		for _, step := range steps {
			if now := time.Now(); step.RetryAt.After(now) {
				w.demand.expectAt(step.Destination, step.RetryAt)
			} else {
				w.demand.expectNow(step.Destination, workflowID, now)
			}
		}
		idle.For(ctx, scanPace)
	}
	if scanned > 0 {
		return scanned, nil // One workflow that cannot be read does not mean that the scan is blind.
	}
	return 0, firstErr
}
