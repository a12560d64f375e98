package server

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/interceptor"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/worker"
	"github.com/perch/perch/workflows"
)

// buildWorker assembles the worker. It is started later, once Temporal and the store respond.
func (n *Node) buildWorker(context.Context) (err error) {
	if n.opts.Role == roleReceiver {
		return nil
	}
	options := worker.Options{
		TaskQueue: n.opts.TaskQueue,
		Activities: activities.Options{
			Config:                 n.Config(),
			Funcs:                  n.opts.Funcs,
			Store:                  n.store,
			Spool:                  n.spool,
			Breakers:               &n.breakers,
			Tracker:                &n.tracker,
			Lookahead:              n.lookaheadIfAlone(),
			Retention:              n.opts.Retention,
			DataConverter:          n.opts.Temporal.DataConverter,
			RedactSearchAttributes: n.keys.Enabled(),
			Logger:                 n.log,
			Observe:                n.monitor.RecordAttempt,
		},
		Interceptors: []interceptor.WorkerInterceptor{n.monitor.HandlerFailureCounter()},
		Register:     n.registerCallersCode,
		Problems:     n.problems,
	}
	// The SDK panics when it is given a workflow or an activity that is not valid.
	defer func() {
		if cause := recover(); cause != nil {
			err = configErrorf("registering workflows and activities: %v", cause)
		}
	}()
	if n.worker, err = worker.New(n.client, options); err != nil {
		return fmt.Errorf("assembling the worker: %w", err)
	}
	n.onStop(n.worker.Stop)
	return nil
}

func (n *Node) registerCallersCode(r sdkworker.Registry) {
	for name, fn := range n.opts.Workflows {
		r.RegisterWorkflowWithOptions(fn, workflow.RegisterOptions{Name: name})
	}
	for _, fn := range n.opts.Activities {
		r.RegisterActivity(fn)
	}
}

// buildReceiver assembles the receiver. It hands each event to the spool if there
// is one, and otherwise straight to Temporal.
func (n *Node) buildReceiver(context.Context) (err error) {
	if n.opts.Role == roleWorker {
		return nil
	}
	options := receiver.Options{
		Starter: temporalStarter{n},
		Sources: n.Config().ReceiverSources(),
		Logger:  n.log,
		Observe: n.monitor.RecordIntake,
	}
	if n.store != nil {
		options.Claims = n.store
	}
	if n.opts.Spool == spoolOn {
		options.Starter = n.spool
	}
	if n.lookaheadIfAlone() != nil {
		options.Starter = notingStarter{node: n, next: options.Starter}
	}
	options.Starter = unlessErased{log: store.LogOf(n.store), next: options.Starter}
	n.receiver, err = receiver.New(options)
	return err
}

var errNotConnected = errors.New("not yet connected to Temporal")

// temporalStarter starts workflows, once the node has prepared Temporal for them.
type temporalStarter struct{ node *Node }

func (s temporalStarter) Start(ctx context.Context, ev event.Event) error {
	if err := s.node.checkCanStart(); err != nil {
		return err
	}
	return s.node.startTracked(ctx, ev)
}

// checkCanStart fails if an event may not yet, or no longer, be handed to Temporal and the store.
func (n *Node) checkCanStart() error {
	if !n.connected.Load() {
		return errNotConnected
	}
	return n.files.CheckNotGone(datadir.Temporal, datadir.Store)
}

func (n *Node) workflowStarter() workflows.Starter {
	starter := workflows.Starter{Client: n.client, TaskQueue: n.opts.TaskQueue}
	if n.store != nil {
		starter.Bodies = n.store
	}
	return starter
}

// SyncPauses makes the worker, if there is one, notice a pause or a resume at once.
func (n *Node) SyncPauses(ctx context.Context) {
	if n.worker != nil {
		_ = n.worker.SyncPauses(ctx) // The worker tries again by itself.
	}
}
