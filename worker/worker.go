// Package worker runs Perch's workflows and activities against a Temporal client.
//
// Workflows run on one task queue. Each destination has a task queue of its own,
// "<queue>/<destination>". That queue enforces the destination's rate and
// concurrency, and keeps a dead or slow destination from delaying the others.
//
// The first 32 destinations are always polled. Any other queue is polled while it has work.
// The worker learns of that work from the workflows that it runs, from the reminders that
// workers save in Temporal, and from a slow scan of the open workflows.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/problem"
	"github.com/perch/perch/workflows"
)

const (
	// DefaultTaskQueue is the task queue of a worker that names none.
	DefaultTaskQueue = "perch"

	// drainTimeout is how long attempts in flight get to finish when the worker stops.
	// It fits in the 30 seconds that Kubernetes allows.
	drainTimeout = 20 * time.Second
)

// Options configure a [Worker].
type Options struct {
	// TaskQueue is [DefaultTaskQueue] if it is empty.
	TaskQueue string
	// Activities holds the config, functions and store. Its Queue, IsPaused and Dispatcher are ignored.
	Activities activities.Options
	// Register, unless it is nil, adds your own workflows and activities to the task queue.
	Register func(worker.Registry)
	// Interceptors are added to the Temporal worker that runs the workflows.
	Interceptors []interceptor.WorkerInterceptor
	// Problems is where package perch collects what is wrong, such as a destination whose
	// worker cannot start. If it is nil, problems are only logged, to the logger of Activities.
	Problems *problem.List
}

// Worker polls the workflows' task queue, and the task queue of each destination.
type Worker struct {
	client     client.Client
	taskQueue  string
	identity   string
	activities *activities.Activities
	// dispatcher is nil if there is no store.
	dispatcher *dispatch.Dispatcher
	// main runs the workflows, and the activities that have no destination.
	main     worker.Worker
	problems *problem.List
	demand   *demand
	breakers *breaker.Set
	config   atomic.Pointer[config.Config]
	// namespace holds the client's namespace, once a task has revealed it.
	namespace atomic.Value

	// attemptsCtx is the context of every attempt at a destination. Only Stop cancels it.
	attemptsCtx    context.Context
	cancelAttempts context.CancelFunc
	// background counts the goroutines that Stop waits for.
	background sync.WaitGroup

	mu                    sync.Mutex
	started               bool
	destinations          map[string]*destination
	stopJobs              context.CancelFunc
	stopStartingWatchdogs context.CancelFunc
}

// New assembles a worker, and starts nothing. If the receiver's starter uses the
// same client, events reach the worker without an extra round trip to Temporal.
func New(c client.Client, opts Options) (*Worker, error) {
	w := &Worker{
		client:                c,
		taskQueue:             cmp.Or(opts.TaskQueue, DefaultTaskQueue),
		problems:              cmp.Or(opts.Problems, problem.NewList(cmp.Or(opts.Activities.Logger, slog.Default()))),
		demand:                newDemand(),
		breakers:              cmp.Or(opts.Activities.Breakers, &breaker.Set{}),
		destinations:          map[string]*destination{},
		identity:              newIdentity(),
		stopJobs:              func() {},
		stopStartingWatchdogs: func() {},
	}
	w.attemptsCtx, w.cancelAttempts = context.WithCancel(context.Background())
	opts.Activities.Queue = w.queueOf
	opts.Activities.IsPaused = w.isPaused
	opts.Activities.Breakers = w.breakers
	w.dispatcher = newDispatcher(c, w.taskQueue, opts.Activities)
	opts.Activities.Dispatcher = w.dispatcher
	var err error
	if w.activities, err = activities.New(opts.Activities); err != nil {
		return nil, err
	}
	w.useConfig(opts.Activities.Config)

	options := baseOptions()
	options.Interceptors = append(slices.Clone(opts.Interceptors), &scheduleWatcher{worker: w})
	options.OnFatalError = w.reportMainStopped
	options.MaxEagerActivityReservationsPerWorkflowTask = new(eagerActivitiesPerTask)
	options.WorkflowTaskPollerBehavior = separateWorkflowPollers()
	w.main = worker.New(c, w.taskQueue, options)
	workflows.Register(w.main)
	w.activities.Register(w.main)
	if opts.Register != nil {
		opts.Register(w.main)
	}
	return w, nil
}

// eagerActivitiesPerTask is how many of a loop's calls Temporal may hand to the worker with one response.
const eagerActivitiesPerTask = 32

// workflowPollers is Temporal's default number of partitions. A partition that
// has no poller of its own passes on only ten tasks a second to the others.
const workflowPollers = 4

// separateWorkflowPollers gives the workflows' queue and the worker's sticky queue their own pollers,
// which the SDK does only when it autoscales. Otherwise all pollers move to the sticky queue when it
// reports a backlog. Temporal can report another partition's backlog there, and then the pollers
// wait for a minute at an empty queue while new workflows do not start.
func separateWorkflowPollers() worker.PollerBehavior {
	return worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{
		InitialNumberOfPollers: workflowPollers,
		MinimumNumberOfPollers: workflowPollers,
		MaximumNumberOfPollers: workflowPollers,
	})
}

func baseOptions() worker.Options {
	return worker.Options{WorkerStopTimeout: drainTimeout, MaxHeartbeatThrottleInterval: 2 * time.Second}
}

// Start starts polling for work, and returns. A destination whose worker cannot start
// is not an error. It is logged, and tried again every two seconds. See [Worker.StartError].
func (w *Worker) Start() error {
	if err := w.startMain(); err != nil {
		return err
	}
	_ = w.SyncPauses(context.Background()) // Each failure is kept for StartError.
	return nil
}

func (w *Worker) startMain() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.main.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	w.started = true
	ctx, cancel := context.WithCancel(context.Background())
	w.stopJobs = cancel
	w.startJobs(ctx)
	w.startWatchdogs()
	return nil
}

// SetConfig replaces the config while the worker runs. On error the old one stays.
// Afterwards, [Worker.StartError] says whether the new destinations have their workers.
func (w *Worker) SetConfig(cfg *config.Config) error {
	started, err := w.replaceConfig(cfg)
	if err != nil {
		return err
	}
	if started {
		_ = w.SyncPauses(context.Background()) // This starts the workers of new destinations.
		w.reportStartErrors()
	}
	return nil
}

func (w *Worker) replaceConfig(cfg *config.Config) (started bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.activities.SetConfig(cfg); err != nil {
		return false, err
	}
	w.useConfig(cfg)
	if w.started {
		w.startWatchdogs()
	}
	return w.started, nil
}

func (w *Worker) useConfig(cfg *config.Config) {
	w.config.Store(cfg)
	w.demand.setAlways(cluster.AlwaysPolled(maps.Keys(cfg.Destinations)))
}

// Stop takes no more work, and gives attempts in flight 20 seconds to finish.
// A worker cannot be started again.
func (w *Worker) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopStartingWatchdogs()
	w.stopJobs()
	w.background.Go(w.main.Stop)
	for _, d := range w.destinations {
		w.stopDestinationWorker(d)
	}
	drained := make(chan struct{})
	go func() {
		w.background.Wait()
		// A reminder that is not saved only makes the next worker slower to find its step.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = w.saveReminders(ctx)
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	w.cancelAttempts()
	w.started = false
	w.activities.Close()
}
