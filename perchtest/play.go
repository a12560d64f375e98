package perchtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step/deps"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/workflows"
)

// Play runs a case until every handler has ended or is queued behind a failure, and returns what happened. It
// does not check the case's expectations; [Suite.Check] does. A failed handler is
// part of the result. An error means that the case is invalid or could not be run.
func (s *Suite) Play(c Case) (Result, error) {
	var problems []error
	events := s.prepareCase(c, func(path string, err error) {
		problems = append(problems, fmt.Errorf("%s: %w", path, err))
	})
	if len(problems) > 0 {
		return Result{}, errors.Join(problems...)
	}
	events = s.dropDuplicatesAndIgnored(events)

	db, err := store.Open("sqlite::memory:")
	if err != nil {
		return Result{}, err
	}
	defer db.Close()
	if err := db.Migrate(context.Background()); err != nil {
		return Result{}, err
	}

	start, _ := c.start() // It has been checked.
	stubbed := newStubs(s, start, c.Replies, events)
	delivery := newDelivery(stubbed, db, events)
	stubbed.env, err = s.newEnvironment(stubbed, db, delivery.dispatcher)
	if err != nil {
		return Result{}, err
	}
	stubbed.env.ExecuteWorkflow(delivery.run)
	if err := stubbed.env.GetWorkflowError(); err != nil {
		return Result{}, err
	}

	result := Result{Calls: stubbed.calls, Failed: map[string]string{}, Stopped: map[string]StoppedBy{}, Status: map[string]string{}}
	for _, run := range delivery.runs {
		if err := collectOutcomes(stubbed.env, run.id, result); err != nil {
			return result, err
		}
	}
	for _, ev := range events {
		if err := s.collectStatuses(db, ev, result.Status); err != nil {
			return result, err
		}
	}
	return result, nil
}

// dropDuplicatesAndIgnored returns the events for which the receiver would start a workflow.
func (s *Suite) dropDuplicatesAndIgnored(events []event.Event) []event.Event {
	var kept []event.Event
	seen := map[string]bool{}
	for _, ev := range events {
		if seen[ev.WorkflowID()] {
			continue
		}
		if ignore := s.config.Sources[ev.Source].Ignore; ignore != nil && ignore(ev) {
			continue
		}
		ev.Index = len(kept) // Events that arrive at the same time keep the order of the case.
		kept = append(kept, ev)
		seen[ev.WorkflowID()] = true
	}
	return kept
}

// newEnvironment returns a Temporal test environment that runs Perch's real
// workflows and activities, and passes their external calls to stubbed.
func (s *Suite) newEnvironment(stubbed *stubs, db *store.Store, dispatcher *dispatch.Dispatcher) (*testsuite.TestWorkflowEnvironment, error) {
	quiet := slog.New(slog.DiscardHandler)
	acts, err := activities.New(activities.Options{
		Config:     s.config,
		Funcs:      s.opts.Funcs,
		Store:      db,
		Logger:     quiet,
		Dispatcher: dispatcher,
		Queue:      func(destination string) string { return destination },
	})
	if err != nil {
		return nil, err
	}
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdklog.NewStructuredLogger(quiet))
	env := suite.NewTestWorkflowEnvironment()
	// The clock starts early, so that the first event is delivered exactly on time.
	env.SetStartTime(stubbed.start.Add(-time.Minute))
	env.SetTestTimeout(10 * time.Minute)
	env.SetWorkerOptions(worker.Options{
		BackgroundActivityContext: deps.With(context.Background(), stubbed),
		Interceptors:              []interceptor.WorkerInterceptor{&stubInterceptor{stubs: stubbed}},
		DeadlockDetectionTimeout:  time.Minute,
	})
	workflows.Register(env)
	acts.Register(env)
	env.RegisterWorkflow(stubbedWorkflow)
	return env, nil
}

// awaitIdle returns when no activity is running.
//
// The test environment skips a timer only when no activity is running, and
// otherwise lets it run in real time. So awaitIdle sets short timers until one of
// them fires in less real time than its duration.
//
//workflowcheck:ignore
func awaitIdle(ctx workflow.Context) error {
	const (
		firstTimer = 200 * time.Microsecond
		// Each timer advances the simulated clock. Pausing in real time between
		// timers keeps their number low, so that the clock barely moves.
		pause = 2 * time.Millisecond
	)
	for timer := firstTimer; ; timer += time.Microsecond {
		start := time.Now()
		if err := workflow.Sleep(ctx, timer); err != nil {
			return err
		}
		if time.Since(start) < timer {
			return nil
		}
		time.Sleep(pause)
	}
}

// collectOutcomes adds to the result each handler that failed or was stopped in a workflow.
func collectOutcomes(env *testsuite.TestWorkflowEnvironment, workflowID string, result Result) error {
	value, err := env.QueryWorkflowByID(workflowID, plan.QueryReport)
	if err != nil {
		return err
	}
	var report plan.Report
	if err := value.Get(&report); err != nil {
		return err
	}
	for _, handler := range report.Handlers {
		if handler.State == plan.Failed {
			result.Failed[handler.Name] = handler.Error
		}
		if handler.StoppedBy != nil {
			result.Stopped[handler.Name] = *handler.StoppedBy
		}
	}
	return nil
}

// collectStatuses adds the status of ev's resource, and of that resource's parent, to statuses.
func (s *Suite) collectStatuses(db *store.Store, ev event.Event, statuses map[string]string) error {
	source := s.config.Sources[ev.Source]
	// An error here has also failed the event's workflow, and collectOutcomes reports it.
	tracked, change, _ := source.Track(ev)
	for _, key := range []string{tracked.Resource, change.Parent} {
		resource, err := db.Resource(context.Background(), tracked.Source, key)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		statuses[key] = source.Summarize(resource.Status, resource.Parts)
	}
	return nil
}
