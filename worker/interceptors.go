package worker

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/plan"
)

// scheduleWatcher tells the worker of each step that a workflow puts in a destination's queue, and of each
// workflow that wakes for its turn. It changes nothing that the workflow decides.
type scheduleWatcher struct {
	interceptor.WorkerInterceptorBase
	worker *Worker
}

func (s *scheduleWatcher) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	inbound := &scheduleInbound{worker: s.worker}
	inbound.Next = next
	return inbound
}

type scheduleInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	worker *Worker
}

func (s *scheduleInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	outbound := &scheduleOutbound{worker: s.worker}
	outbound.Next = next
	return s.Next.Init(outbound)
}

// ExecuteWorkflow spares a slow step the extra workflow task that is needed only if it has siblings.
//
//workflowcheck:ignore
func (s *scheduleInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if len(in.Args) > 0 {
		if ev, ok := in.Args[0].(event.Event); ok && s.worker.countHandlers(ev) <= 1 {
			ctx = workflow.WithValue(ctx, plan.LoneHandlerKey{}, true)
		}
	}
	return s.Next.ExecuteWorkflow(ctx, in)
}

// countHandlers counts the handlers for an event's source and type.
func (w *Worker) countHandlers(ev event.Event) (count int) {
	for _, h := range w.config.Load().Handlers {
		if h.Handles(ev.Source, ev.Type) {
			count++
		}
	}
	return count
}

//workflowcheck:ignore
func (s *scheduleInbound) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	if in.SignalName == plan.SignalTurn && s.worker.dispatcher != nil {
		s.worker.dispatcher.NoteWoken(workflow.GetInfo(ctx).WorkflowExecution.ID)
	}
	return s.Next.HandleSignal(ctx, in)
}

type scheduleOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	worker *Worker
}

//workflowcheck:ignore
func (s *scheduleOutbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	destination, ok := cluster.DestinationOf(s.worker.taskQueue, workflow.GetActivityOptions(ctx).TaskQueue)
	if ok && strings.HasPrefix(name, "perch.") && !workflow.IsReplaying(ctx) {
		info := workflow.GetInfo(ctx)
		s.worker.namespace.Store(info.Namespace)
		s.worker.demand.expectNow(destination, info.WorkflowExecution.ID, time.Now())
		if task, isTask := args[0].(plan.Task); isTask && s.worker.goesFirst(destination, task) {
			ctx = workflow.WithPriority(ctx, temporal.Priority{PriorityKey: 1}) // A replay does not compare priorities.
		}
	}
	return s.Next.ExecuteActivity(ctx, name, args...)
}

// attemptWatcher tells the worker of each attempt at one destination, and of when Temporal will retry it.
type attemptWatcher struct {
	interceptor.WorkerInterceptorBase
	worker      *Worker
	destination string
}

func (a *attemptWatcher) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	inbound := &attemptInbound{worker: a.worker, destination: a.destination}
	inbound.Next = next
	return inbound
}

type attemptInbound struct {
	interceptor.ActivityInboundInterceptorBase
	worker      *Worker
	destination string
}

func (a *attemptInbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	demand := a.worker.demand
	a.worker.namespace.Store(activity.GetInfo(ctx).Namespace)
	demand.startAttempt(a.destination, time.Now())
	defer func() { demand.endAttempt(a.destination, time.Now()) }()

	if a.worker.isRemoved(a.destination) {
		a.worker.reportRemoved(a.destination)
	}
	result, err := a.Next.ExecuteActivity(ctx, in)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && !failure.NonRetryable() {
		demand.expectAt(a.destination, time.Now().Add(failure.NextRetryDelay()))
	}
	return result, err
}
