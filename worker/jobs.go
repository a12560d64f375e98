package worker

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// tickInterval is how often the worker looks at what it knows of its queues. An idle tick calls nothing.
	tickInterval = 500 * time.Millisecond
	// callTimeout limits the calls to Temporal about one queue.
	callTimeout = 10 * time.Second
	// maxCallsAtOnce limits the calls to Temporal that one background job has in flight.
	maxCallsAtOnce = 8
)

// job is work that a worker repeats in the background.
type job struct {
	// action names the job in a problem. It is empty if the job reports its own failures.
	action   string
	interval time.Duration
	// wake, unless it is nil, makes the job run before its interval is over.
	wake <-chan struct{}
	run  func(context.Context) error
}

// startJobs starts the background jobs that keep the right queues polled, and those of flow control. They run until ctx ends.
func (w *Worker) startJobs(ctx context.Context) {
	for _, j := range []job{
		{interval: pausePollInterval, run: w.SyncPauses},
		{interval: tickInterval, wake: w.demand.needsPolling, run: w.followDemand},
		{interval: tickInterval, run: w.reportOutages},
		{action: "save which queues have work", interval: tickInterval, wake: w.demand.needsSaving, run: w.saveReminders},
		{action: "read which queues have work", interval: reminderInterval, run: w.readReminders},
		{action: "check the backlog of a queue", interval: time.Second, run: w.checkQueues},
	} {
		go w.repeat(ctx, j)
	}
	go w.keepScanning(ctx)
	if w.dispatcher != nil {
		go w.keepDispatching(ctx)
		go w.repeat(ctx, job{action: "check the events that hold a key", interval: time.Second, run: w.dispatcher.CheckHolders})
	}
}

func (w *Worker) repeat(ctx context.Context, j job) {
	health := jobHealth{problems: w.problems, action: j.action}
	ticks := time.Tick(j.interval)
	for ctx.Err() == nil {
		if err := j.run(ctx); j.action != "" && ctx.Err() == nil {
			health.record(err, time.Now())
		}
		select {
		case <-ticks:
		case <-j.wake:
		case <-ctx.Done():
		}
	}
}

// followDemand starts polling each queue that has got work, and stops polling those that have none.
func (w *Worker) followDemand(ctx context.Context) error {
	if added := w.chooseDestinations(); len(added) > 0 {
		go func() { _ = forEach(ctx, added, w.syncDestination) }() // The next poll for pauses tries again.
	}
	return nil
}

// forEach calls do for every item, a few at a time, even if some fail. It returns the first error.
func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	var calls errgroup.Group
	calls.SetLimit(maxCallsAtOnce)
	for _, item := range items {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			return do(ctx, item)
		})
	}
	return calls.Wait()
}
