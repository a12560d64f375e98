package cluster

import (
	"context"
	"errors"
	"fmt"
	"iter"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
)

// ErrNoEvent means that a workflow's input cannot be read as an event.
var ErrNoEvent = errors.New("the workflow's input is not an event")

// ReadEvent returns the event that a workflow was started with, including its
// body. It calls readStoredBody only for a body that was too large for history,
// and is kept in the store. A nil dataConverter means the SDK's default.
func ReadEvent(
	ctx context.Context,
	c client.Client,
	dataConverter converter.DataConverter,
	workflowID string,
	readStoredBody func(ctx context.Context, workflowID, digest string) ([]byte, error),
) (event.Event, error) {
	first, err := firstEntry(ctx, c, &commonpb.WorkflowExecution{WorkflowId: workflowID})
	if err != nil {
		return event.Event{}, err
	}

	var (
		ev   event.Event
		body converter.RawValue
	)
	input := first.GetWorkflowExecutionStartedEventAttributes().GetInput()
	if err := orDefault(dataConverter).FromPayloads(input, &ev, &body); err != nil {
		return event.Event{}, fmt.Errorf("%w: %w", ErrNoEvent, err)
	}
	if digest, _ := plan.InStore(body); digest != "" {
		ev.Body, err = readStoredBody(ctx, workflowID, digest)
		return ev, err
	}
	ev.Body = body.Payload().GetData()
	return ev, nil
}

// historyOf yields the entries of one run's history, and stops after an error.
func historyOf(ctx context.Context, c client.Client, workflowID, runID string) iter.Seq2[*historypb.HistoryEvent, error] {
	return func(yield func(*historypb.HistoryEvent, error) bool) {
		entries := c.GetWorkflowHistory(ctx, workflowID, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for entries.HasNext() {
			entry, err := entries.Next()
			if !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

func orDefault(dataConverter converter.DataConverter) converter.DataConverter {
	if dataConverter == nil {
		return converter.GetDefaultDataConverter()
	}
	return dataConverter
}

func firstEntry(ctx context.Context, c client.Client, run *commonpb.WorkflowExecution) (*historypb.HistoryEvent, error) {
	for entry, err := range historyOf(ctx, c, run.GetWorkflowId(), run.GetRunId()) {
		return entry, err
	}
	return nil, errors.New("the workflow has no history")
}
