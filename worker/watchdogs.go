package worker

import (
	"context"
	"time"

	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/workflows"
)

const watchdogRetryInterval = 5 * time.Second

// startWatchdogs starts the watchdog of each source that has a Bird API key. It keeps
// trying in the background until Temporal responds or the config changes again.
// The caller holds w.mu.
func (w *Worker) startWatchdogs() {
	w.stopStartingWatchdogs()
	ctx, cancel := context.WithCancel(context.Background())
	w.stopStartingWatchdogs = cancel
	for name, source := range w.config.Load().Sources {
		if source.Endpoint.Account != nil {
			w.background.Go(func() { w.startWatchdog(ctx, name) })
		}
	}
}

func (w *Worker) startWatchdog(ctx context.Context, source string) {
	starter := workflows.Starter{Client: w.client, TaskQueue: w.taskQueue}
	health := jobHealth{problems: w.problems, action: "start the watchdog of the source " + source}
	defer w.problems.Clear(problemWorker, health.action)
	for ctx.Err() == nil {
		err := starter.Watch(ctx, source)
		if err == nil || ctx.Err() != nil {
			return
		}
		health.record(err, time.Now())
		idle.For(ctx, watchdogRetryInterval)
	}
}
