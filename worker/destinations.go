package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/text/timetext"
)

const (
	// defaultConcurrency limits the attempts in flight at a destination that sets no limit.
	defaultConcurrency = 100
	// settleTime is how long a destination that a reload adds is polled only if it has work. The first
	// poll makes Temporal keep the queue in memory for minutes, even if the next edit removes the name.
	settleTime = 2 * time.Second
)

// destination is a queue that has been chosen for polling. Worker.mu guards the fields that change.
type destination struct {
	name     string
	chosenAt time.Time
	onDemand bool
	// settling is set for a destination that a reload has added, until it has work or settleTime is over.
	settling bool

	// readAt is when the latest successful read of the queue's state began.
	readAt time.Time
	// held says that the destination is paused or, if it has left the config, that other workers serve it.
	held bool
	// worker is nil while the queue is not polled.
	worker   worker.Worker
	settings settings

	// startErr says why the queue lacks the worker that it needs, and failures counts such tries in a row.
	startErr error
	failures int
	// refusedAt is when Temporal last refused a worker's polls.
	refusedAt time.Time
}

// settings are the values whose change needs a new Temporal worker.
type settings struct {
	rate        float64
	concurrency int
	// removed says that the config does not have the destination.
	removed bool
}

func settingsOf(configured *config.Destination) settings {
	if configured == nil {
		return settings{concurrency: defaultConcurrency, removed: true}
	}
	return settings{rate: configured.Rate, concurrency: cmp.Or(configured.Concurrency, defaultConcurrency)}
}

func (w *Worker) queueOf(destination string) string {
	return cluster.DestinationQueue(w.taskQueue, destination)
}

func (w *Worker) isRemoved(destination string) bool {
	return w.config.Load().Destinations[destination] == nil
}

// chooseDestinations drops the queues that need no more polling, and returns those that now need it.
func (w *Worker) chooseDestinations() (added []*destination) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.started {
		return nil
	}
	now := time.Now()
	chosen := w.demand.choose(now)
	isStart := len(w.destinations) == 0
	for name, d := range w.destinations {
		if _, ok := chosen[name]; !ok {
			w.stopDestinationWorker(d)
			delete(w.destinations, name)
			w.activities.ForgetDestination(name)
			w.problems.Clear(problemCannotStart, name)
		}
	}
	for name, always := range chosen {
		d := w.destinations[name]
		isNew := d == nil
		if isNew {
			d = &destination{name: name, chosenAt: now, settling: !isStart}
			w.destinations[name] = d
		}
		d.onDemand = !always
		hasSettled := d.settling && (w.demand.knows(name) || now.Sub(d.chosenAt) >= settleTime)
		if hasSettled {
			d.settling = false
		}
		if isNew || hasSettled {
			added = append(added, d)
		}
	}
	return added
}

// syncDestination reads whether a queue may be polled, and then starts, replaces or stops its worker.
func (w *Worker) syncDestination(ctx context.Context, d *destination) (err error) {
	readAt := time.Now()
	removed := w.isRemoved(d.name)
	var held bool
	if removed {
		held, err = w.isLeftToOthers(ctx, d)
	} else {
		held, err = w.isPaused(ctx, d.name)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	// Reads can overlap with each other and with a reload. An outdated one must not undo a pause.
	isOutdated := readAt.Before(d.readAt) || removed != w.isRemoved(d.name)
	if !w.started || w.destinations[d.name] != d || isOutdated {
		return nil
	}
	if err == nil {
		d.readAt = readAt
		d.held = held
		err = w.updateDestinationWorker(d)
	}
	w.recordStart(d, err)
	return err
}

// updateDestinationWorker gives a destination the worker that it should have, if any. The caller holds w.mu.
func (w *Worker) updateDestinationWorker(d *destination) error {
	wanted := settingsOf(w.config.Load().Destinations[d.name])
	if wanted.removed {
		w.activities.ForgetDestination(d.name)
	} else {
		w.activities.SetPaused(d.name, d.held)
	}
	switch {
	case d.held && !wanted.removed:
		w.stopDestinationWorker(d)
		w.demand.giveWay(d.name)
	case d.held || d.settling:
		w.stopDestinationWorker(d)
	case d.worker == nil || d.settings != wanted:
		return w.startDestinationWorker(d, wanted)
	}
	return nil
}

// startDestinationWorker starts a worker for the destination, and then stops the one that it replaces.
func (w *Worker) startDestinationWorker(d *destination, wanted settings) error {
	options := baseOptions()
	options.Identity = w.identity
	options.DisableWorkflowWorker = true
	options.TaskQueueActivitiesPerSecond = wanted.rate
	options.Tuner = w.newTuner(d.name, wanted.concurrency)
	// A pause or new limits stop this worker, and must not interrupt its attempts.
	// So the timeout is very long, and only Worker.Stop cancels the attempts.
	options.WorkerStopTimeout = 30 * timetext.Day
	options.BackgroundActivityContext = w.attemptsCtx
	options.Interceptors = []interceptor.WorkerInterceptor{&attemptWatcher{worker: w, destination: d.name}}
	if d.onDemand {
		options.MaxConcurrentActivityTaskPollers = 1
	}
	if wanted.removed {
		options.Identity += removedSuffix
		options.BackgroundActivityContext = activities.WithoutDestination(w.attemptsCtx)
	}
	var fresh worker.Worker
	options.OnFatalError = func(err error) { go w.dropRefusedWorker(d, fresh, err) }

	fresh = worker.New(w.client, w.queueOf(d.name), options)
	w.activities.Register(fresh)
	if err := fresh.Start(); err != nil {
		w.background.Go(fresh.Stop)
		return fmt.Errorf("starting to poll %s: %w", w.queueOf(d.name), err)
	}
	w.stopDestinationWorker(d)
	d.worker = fresh
	d.settings = wanted
	return nil
}

// stopDestinationWorker stops the destination's worker, if it has one. Attempts in flight finish.
func (w *Worker) stopDestinationWorker(d *destination) {
	if d.worker != nil {
		w.background.Go(d.worker.Stop)
		d.worker = nil
	}
}

// dropRefusedWorker forgets a worker that has stopped by itself, so that the next sync starts another.
func (w *Worker) dropRefusedWorker(d *destination, refused worker.Worker, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.worker == refused {
		d.worker = nil
		d.refusedAt = time.Now()
		w.reportCannotStart(d.name, err)
	}
}
