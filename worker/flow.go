package worker

import (
	"context"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/workflows"
)

const (
	// dispatchInterval is how often a worker looks for what other nodes have left to do.
	dispatchInterval = time.Second
	// dispatchTimeout limits one round of the dispatcher.
	dispatchTimeout = 30 * time.Second
	// minDispatchRest lets changes gather, so that a burst of events does not cause a round each.
	minDispatchRest = 2 * time.Millisecond
)

// newDispatcher returns nil if there is no store.
func newDispatcher(c client.Client, taskQueue string, opts activities.Options) *dispatch.Dispatcher {
	if opts.Store == nil {
		return nil
	}
	return dispatch.New(store.FlowOf(opts.Store), temporalCluster{
		starter: workflows.Starter{Client: c, TaskQueue: taskQueue},
		checker: intake.Checker{
			Spool:        opts.Spool,
			StartedUntil: opts.StartedUntil,
			Tracker:      opts.Tracker,
			Index:        c,
			TaskQueue:    taskQueue,
			Store:        opts.Store,
		},
	}, opts.Lookahead)
}

// CheckGroups makes the worker look for groups that are due now, and not at its next round.
// Package perch calls it after it has recorded events in bulk.
func (w *Worker) CheckGroups() {
	if w.dispatcher != nil {
		w.dispatcher.Wake()
	}
}

// keepDispatching moves the queues and groups of flow control on, until ctx ends.
func (w *Worker) keepDispatching(ctx context.Context) {
	health := jobHealth{problems: w.problems, action: "run the events that are queued or grouped"}
	for ctx.Err() == nil {
		began := time.Now()
		round, cancel := context.WithTimeout(ctx, dispatchTimeout)
		next, err := w.dispatcher.Dispatch(round)
		cancel()
		if ctx.Err() == nil {
			health.record(err, time.Now())
		}
		rest := dispatchInterval
		if !next.IsZero() {
			rest = min(rest, time.Until(next))
		}
		select {
		case <-time.After(rest):
		case <-w.dispatcher.Changed:
			idle.For(ctx, minDispatchRest-time.Since(began))
		case <-ctx.Done():
		}
	}
}

// temporalCluster implements [dispatch.Cluster].
type temporalCluster struct {
	starter workflows.Starter
	checker intake.Checker
}

func (temporalCluster) Now() time.Time { return time.Now() }

func (c temporalCluster) Planned(ctx context.Context, query intake.Query) (intake.Progress, error) {
	return c.checker.Planned(ctx, query)
}

func (c temporalCluster) StartGroup(ctx context.Context, group plan.Group) error {
	if err := c.starter.StartGroup(ctx, group); !errors.Is(err, event.ErrDuplicate) {
		return err
	}
	return nil
}

func (c temporalCluster) SignalTurn(ctx context.Context, holder store.Holder) (isOpen bool, err error) {
	err = c.starter.Client.SignalWorkflow(ctx, holder.WorkflowID, "", plan.SignalTurn, holder.Ticket)
	return err == nil, unlessNotFound(err)
}

func (c temporalCluster) IsOpen(ctx context.Context, workflowID string) (bool, error) {
	described, err := c.starter.Client.DescribeWorkflowExecution(ctx, workflowID, "")
	return described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, unlessNotFound(err)
}

func (c temporalCluster) OnClose(workflowID string, closed func()) {
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		ending := c.starter.Client.GetWorkflowHistory(ctx, workflowID, "", true, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
		if !ending.HasNext() {
			return
		}
		if _, err := ending.Next(); err == nil {
			closed()
		}
	}()
}

func unlessNotFound(err error) error {
	if _, isNotFound := errors.AsType[*serviceerror.NotFound](err); isNotFound {
		return nil
	}
	return err
}
