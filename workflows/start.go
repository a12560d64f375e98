package workflows

import (
	"context"
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
)

// Starter starts each event's workflow. It is the receiver's way into Temporal.
// The namespace needs the attributes that [RegisterSearchAttributes] adds.
type Starter struct {
	Client    client.Client
	TaskQueue string
}

// Start returns nil once the event's workflow is durable, or
// [event.ErrDuplicate] if there has been one within the namespace's retention,
// whether it is running, finished or failed.
func (s Starter) Start(ctx context.Context, ev event.Event) error {
	options := s.options(ev.WorkflowID(), ev)
	_, err := s.Client.ExecuteWorkflow(ctx, options, plan.WorkflowEvent, ev, plan.Body(ev.Body))
	return startError(err)
}

// Replay runs one handler afresh over an event received before. The replay is
// a workflow of its own, so its steps have new idempotency keys. Repeating the
// call with the same token gives [event.ErrDuplicate].
func (s Starter) Replay(ctx context.Context, ev event.Event, handler, token string) (workflowID string, err error) {
	options := s.options(plan.ReplayID(ev.WorkflowID(), handler, token), ev)
	_, err = s.Client.ExecuteWorkflow(ctx, options, plan.WorkflowReplay, ev, plan.Body(ev.Body), handler)
	return options.ID, startError(err)
}

func (s Starter) options(workflowID string, ev event.Event) client.StartWorkflowOptions {
	attributes := []temporal.SearchAttributeUpdate{
		plan.AttrSource.ValueSet(ev.Source),
		plan.AttrType.ValueSet(ev.Type),
		plan.AttrState.ValueSet(string(plan.Running)),
		plan.AttrReceivedAt.ValueSet(ev.ReceivedAt),
	}
	if ev.Resource != "" {
		attributes = append(attributes, plan.AttrResource.ValueSet(ev.Resource))
	}
	return client.StartWorkflowOptions{
		ID:        workflowID,
		TaskQueue: s.TaskQueue,
		// These two are the dedupe. The default policy would run a finished id again.
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		// A worker that shares the client gets the first task without a round trip.
		EnableEagerStart:      true,
		TypedSearchAttributes: temporal.NewSearchAttributes(attributes...),
		StaticSummary:         literal(ev.Source + " " + ev.Type),
	}
}

func startError(err error) error {
	if _, duplicate := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); duplicate {
		return event.ErrDuplicate
	}
	if err != nil {
		return fmt.Errorf("starting the workflow: %w", err)
	}
	return nil
}
