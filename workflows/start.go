package workflows

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

// Starter starts each event's workflow. The receiver calls it.
// The namespace needs the attributes that [RegisterSearchAttributes] adds.
type Starter struct {
	Client    client.Client
	TaskQueue string
	// Bodies stores the bodies that are over 1 MiB, which is too large for workflow
	// history. If it is nil, an event with such a body cannot be started.
	Bodies Bodies
}

// Bodies stores large bodies. Use the same activities.Store that the workers have.
type Bodies interface {
	PutBody(ctx context.Context, workflowID, digest string, body []byte) error
}

// Start returns nil once the event's workflow is durable, or
// [event.ErrDuplicate] if there has been one within the namespace's retention,
// whether it is running, finished or failed.
func (s Starter) Start(ctx context.Context, ev event.Event) error {
	body, err := s.bodyArgument(ctx, ev.WorkflowID(), ev.Body)
	if err == nil {
		_, err = s.Client.ExecuteWorkflow(ctx, s.options(ev.WorkflowID(), ev), plan.WorkflowEvent, ev, body)
	}
	return startError(err)
}

// Replay runs one handler again, from its first step, for an earlier event. The replay is
// a workflow of its own, so its steps have new idempotency keys. Repeating the
// call with the same token gives [event.ErrDuplicate].
func (s Starter) Replay(ctx context.Context, ev event.Event, handler, token string) (workflowID string, err error) {
	workflowID = plan.ReplayID(ev.WorkflowID(), handler, token)
	body, err := s.bodyArgument(ctx, workflowID, ev.Body)
	if err == nil {
		_, err = s.Client.ExecuteWorkflow(ctx, s.options(workflowID, ev), plan.WorkflowReplay, ev, body, handler)
	}
	return workflowID, startError(err)
}

// StartGroup starts the workflow of a group that has closed, or returns [event.ErrDuplicate]. Package worker calls it.
func (s Starter) StartGroup(ctx context.Context, group plan.Group) error {
	ev, members := group.Arguments()
	_, err := s.Client.ExecuteWorkflow(ctx, s.options(group.ID, ev), plan.WorkflowGroup, ev, members)
	return startError(err)
}

// bodyArgument returns the body as the workflow's argument. A large body is saved in the
// store, and the argument is a placeholder. The SDK's external storage is not used, because it
// gives a workflow the whole payload, so every workflow in a worker's cache would hold its body.
func (s Starter) bodyArgument(ctx context.Context, workflowID string, body []byte) (converter.RawValue, error) {
	if len(body) <= plan.MaxInHistory {
		return plan.Body(body), nil
	}
	if s.Bodies == nil {
		return converter.RawValue{}, errors.New("a body over 1 MiB needs a store")
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(body))
	return plan.BodyInStore(digest, len(body)), s.Bodies.PutBody(ctx, workflowID, digest, body)
}

// Remembers reports whether Temporal has a workflow with this id, running or finished.
func (s Starter) Remembers(ctx context.Context, workflowID string) (bool, error) {
	_, err := s.Client.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return true, err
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
		// These two options reject a duplicate. The default policy would run a finished id again.
		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		// A worker that shares the client gets the first task without a round trip.
		EnableEagerStart: true,
		// Each of the workflow's steps inherits the key.
		Priority:              temporal.Priority{FairnessKey: fairnessKey(ev)},
		TypedSearchAttributes: temporal.NewSearchAttributes(attributes...),
		StaticSummary:         markdownCode(ev.Source + " " + ev.Type),
		StaticDetails:         formDetails(ev.Body),
	}
}

// fairnessKey makes an event's class take turns with others in Temporal's queues, as it does in the
// spool. It is a digest, because Temporal limits its length, and neither encrypts nor erases it.
func fairnessKey(ev event.Event) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %q", ev.Source, ev.Type, ev.Broadcast, ev.Tenant))
	return hex.EncodeToString(sum[:8])
}

const (
	maxDetailedForm  = 4 << 10
	maxDetailedField = 200
)

// formDetails lists the fields of a small form for the Temporal UI, which shows any body but JSON
// in base64. The lines are indented, so that they are not read as Markdown. Any other body gives "".
func formDetails(body []byte) string {
	if len(body) > maxDetailedForm || bytes.HasPrefix(body, []byte("{")) || event.ContentType(body) != "application/x-www-form-urlencoded" {
		return ""
	}
	fields := event.Event{Query: string(bytes.TrimSpace(body))}.QueryValues()
	var details strings.Builder
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		details.WriteString("    " + text.Clean(name+": "+strings.Join(fields[name], ", "), maxDetailedField) + "\n")
	}
	return details.String()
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
