// Package activities does all the work that has a side effect or reads the
// config: choosing an event's handlers, evaluating expressions, and running steps.
// An activity makes one attempt, and reports whether another attempt could help.
// Temporal does the waiting between attempts.
package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/semaphore"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/step/deps"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text/timetext"
	"github.com/perch/perch/internal/wake"
)

// Options configure [Activities].
type Options struct {
	// Config is required.
	Config *config.Config
	// Funcs are the functions that go steps may call.
	Funcs Funcs
	// Store keeps statuses, waits, `once` values, large bodies and the event log. If it is nil,
	// load the config with [config.Options.NoStore].
	Store *Store
	// Retention is how long a failed handler waits for an operator before its
	// workflow ends. Zero means 30 days.
	Retention time.Duration
	// Queue names the task queue for a destination's steps. If it is nil, every step
	// runs on the workflow's own queue, and no destination may have a rate or a
	// concurrency. Package worker sets it, and polls those queues.
	Queue func(destination string) string
	// IsPaused, unless it is nil, is asked about a destination for which [Activities.SetPaused]
	// has not been called. Package worker sets it.
	IsPaused func(ctx context.Context, destination string) (bool, error)
	// StartedUntil is for a process that has a spool in front of Temporal. It returns
	// a time such that every event accepted before it has a workflow. A wait does
	// not time out until this time has passed the wait's deadline.
	StartedUntil func(context.Context) (time.Time, error)
	// Spool replaces StartedUntil, and holds back only the waits that its events could end. Package perch sets it.
	Spool *spool.Spool
	// Tracker knows the workflows that this process has just started. Package perch sets it.
	// If it is nil, a wait's timeout gives Temporal 5 seconds to list the latest events.
	Tracker *intake.Tracker
	// Dispatcher moves the queues and groups of flow control on. Package worker sets it.
	// If it is nil, no handler may have `order`, `debounce`, `batch` or `threshold`.
	Dispatcher *dispatch.Dispatcher
	// Breakers holds the circuit breaker of each destination. Package worker sets it. It may be nil.
	Breakers *breaker.Set
	// Lookahead knows the keys of the events that are on their way. Package perch sets it if this process receives all events.
	Lookahead *dispatch.Lookahead
	// DataConverter is the Temporal client's, if that is not the SDK's default.
	DataConverter converter.DataConverter
	// RedactSearchAttributes keeps the text of errors out of search attributes, which
	// cannot be encrypted. Set it if the client encrypts payloads. Failures are then
	// grouped by step and HTTP status only.
	RedactSearchAttributes bool
	// Discreet has the same effect as RedactSearchAttributes.
	//
	// Deprecated: Use RedactSearchAttributes.
	Discreet bool
	// Logger receives failed attempts. Nil means [slog.Default].
	Logger *slog.Logger
	// Observe, unless it is nil, is called after each attempt at a step that has a side effect.
	Observe func(Attempt)
}

// Attempt describes one finished attempt at a step.
type Attempt struct {
	Handler, Step, Destination string
	Took                       time.Duration
	// Error is empty after a success. It holds no configured secret.
	Error string
}

// Activities holds the config and the connections that the activities share.
type Activities struct {
	opts    Options
	config  atomic.Pointer[config.Config]
	clients *clients
	waker   *wake.Waker
	// valueMemory limits the bytes from the store that activities hold at once.
	valueMemory *semaphore.Weighted
	// responseMemory does the same for the large responses that are on their way to the store.
	responseMemory *semaphore.Weighted
	shared         sharedCache
	// recordingFailedAt is when this process last failed to record an event, in Unix seconds.
	recordingFailedAt atomic.Int64
	// loggingFailedAt is when [Activities.logIfPossible] last failed, in Unix milliseconds.
	loggingFailedAt atomic.Int64
	// inlineLimiters holds an *inlineLimiter for each destination's name.
	inlineLimiters sync.Map
}

// New returns activities that are ready to be registered.
func New(opts Options) (*Activities, error) {
	opts.Retention = cmp.Or(opts.Retention, 30*timetext.Day)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	opts.RedactSearchAttributes = opts.RedactSearchAttributes || opts.Discreet
	if opts.Observe == nil {
		opts.Observe = func(Attempt) {}
	}
	a := &Activities{
		opts:           opts,
		valueMemory:    semaphore.NewWeighted(maxValueMemory),
		responseMemory: semaphore.NewWeighted(maxResponseMemory),
	}
	a.clients = newClients(a)
	a.waker = wake.New(opts.Store, a.signalWait)
	return a, a.SetConfig(opts.Config)
}

// SetConfig replaces the config. Running handlers keep their steps, and use the
// new destinations from their next attempt. On error the old config stays.
func (a *Activities) SetConfig(cfg *config.Config) error {
	if cfg == nil {
		return errors.New("activities: a config is required")
	}
	for name, d := range cfg.Destinations {
		if d.Limited() && a.opts.Queue == nil {
			return fmt.Errorf("activities: destination %q has a rate or concurrency, "+
				"which needs a task queue of its own; use package worker", name)
		}
	}
	for _, h := range cfg.Handlers {
		if h.Flow != nil && a.opts.Dispatcher == nil {
			return fmt.Errorf("activities: handler %q has flow control, which needs a store and package worker", h.Name)
		}
	}
	a.config.Store(cfg)
	a.clients.closeUnused(cfg)
	a.opts.Breakers.CloseFunc(func(destination string) bool { return !hasBreaker(cfg, destination) })
	return nil
}

// Registry is a Temporal worker or test environment.
type Registry interface {
	RegisterActivityWithOptions(activity any, options activity.RegisterOptions)
}

// Register adds the activities to a worker. Their names begin with "perch.".
func (a *Activities) Register(r Registry) {
	named := func(name string) activity.RegisterOptions { return activity.RegisterOptions{Name: name} }
	r.RegisterActivityWithOptions(a.makePlan, named(plan.ActivityPlan))
	r.RegisterActivityWithOptions(a.readResource, named(plan.ActivityReadResource))
	r.RegisterActivityWithOptions(a.wakeLater, named(plan.ActivityWakeWaits))
	r.RegisterActivityWithOptions(a.checkEndpoint, named(plan.ActivityCheckEndpoint))
	r.RegisterActivityWithOptions(a.timePaused, named(plan.ActivityTimePaused))
	r.RegisterActivityWithOptions(a.watch, named(plan.ActivityWatch))
	r.RegisterActivityWithOptions(a.checkStop, named(plan.ActivityCheckStop))
	r.RegisterActivityWithOptions(a.unwatch, named(plan.ActivityUnwatch))
	r.RegisterActivityWithOptions(a.saveBlock, named(plan.ActivitySaveBlock))
	r.RegisterActivityWithOptions(a.loadBlock, named(plan.ActivityLoadBlock))
	r.RegisterActivityWithOptions(a.recallPart, named(plan.ActivityRecallPart))
	r.RegisterActivityWithOptions(func(context.Context) error { return nil }, named(plan.ActivitySave))
	r.RegisterActivityWithOptions(a.takeTurn, named(plan.ActivityTakeTurn))
	r.RegisterActivityWithOptions(a.endTurn, named(plan.ActivityEndTurn))
	// The activities that take a task have a second name. See [plan.Task.ActivityName].
	for _, suffix := range []string{"", plan.Version2Suffix} {
		r.RegisterActivityWithOptions(a.evaluate, named(plan.ActivityEvaluate+suffix))
		r.RegisterActivityWithOptions(a.checkWait, named(plan.ActivityCheckWait+suffix))
		r.RegisterActivityWithOptions(a.recall, named(plan.ActivityRecall+suffix))
		for _, kind := range step.Kinds {
			if kind.RunsAs == step.AsActivity {
				r.RegisterActivityWithOptions(a.attemptStep, named(kind.Activity+suffix))
			}
		}
	}
}

// Close ends the connections to destinations. It leaves the store open.
func (a *Activities) Close() { a.clients.closeUnused(&config.Config{}) }

// dependencies returns the real clients, unless a handler test has replaced them.
func (a *Activities) dependencies(ctx context.Context) deps.Dependencies {
	return deps.From(ctx, a.clients)
}

// Store is Perch's database of timelines, waits and `once` values.
type Store = store.Store

// OpenStore takes a postgres:// URL, or "sqlite:" and a path. It connects on
// first use. Call its KeepPruned method in a goroutine, and Close at the end.
func OpenStore(url string) (*Store, error) { return store.Open(url) }
