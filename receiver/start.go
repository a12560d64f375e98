package receiver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

const (
	// startTimeout limits the time to store all the events of one request. It leaves
	// time to respond with 503 before a sender gives up, which may be after 10 seconds.
	startTimeout = 8 * time.Second
	// batchConcurrency is how many events of one request are started at the same time.
	batchConcurrency = 32
)

// startDelivery stores the events of a verified request, and returns nil only when
// all of them are stored or ignored. If it fails part of the way through a batch,
// the sender sends the whole batch again, and the events that were already stored
// are then recognized as duplicates.
func (r *Receiver) startDelivery(
	ctx context.Context, source Source, delivery scheme.Delivery, receivedAt time.Time,
) error {
	// Keep going if the sender disconnects. A workflow whose start is canceled half
	// way would do nothing until its first task timed out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()

	if delivery.Token != nil {
		claimed := r.tokens.claim(ctx, *delivery.Token)
		if !claimed {
			return errTokenReused
		}
	}

	start := func(ev event.Event) error {
		result, err := r.startEvent(ctx, source, ev, receivedAt)
		if err != nil {
			return err
		}
		r.observe(Outcome{
			Source:      source.Name,
			Result:      result,
			Fingerprint: delivery.Fingerprint,
			Took:        time.Since(receivedAt),
		})
		return nil
	}
	if len(delivery.Events) == 1 {
		return start(delivery.Events[0])
	}

	// After a failure, the events that have not been started are skipped. Those in
	// progress use ctx rather than groupCtx, so they are allowed to finish.
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(batchConcurrency)
	for i, ev := range delivery.Events {
		ev.Index = i
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return fmt.Errorf("storing a batch of %d events: %w", len(delivery.Events), err)
			}
			return start(ev)
		})
	}
	return group.Wait()
}

// startEvent fills in the fields of an event that come from its source, stores the
// event, and traces and logs the result.
func (r *Receiver) startEvent(
	ctx context.Context, source Source, ev event.Event, receivedAt time.Time,
) (Result, error) {
	// The span is created only after verification, and is always the root of a new
	// trace, so a sender cannot add spans to a trace of its choice.
	ctx, span := otel.Tracer("perch").Start(ctx, "webhook "+source.Name,
		trace.WithNewRoot(),
		trace.WithSpanKind(trace.SpanKindServer),
		trace.WithTimestamp(receivedAt),
	)
	defer span.End()

	ev.Source = source.Name
	ev.IDPrefix = source.IDPrefix
	ev.ReceivedAt = receivedAt.UTC()
	if source.Resource != nil {
		ev.Resource = source.Resource(ev)
	}
	if source.Tenant != nil {
		ev.Tenant = source.Tenant(ev)
	}

	result, err := r.startUnlessIgnored(ctx, source, ev)
	if err != nil {
		span.SetStatus(codes.Error, "not stored")
		return "", fmt.Errorf("event %s: %w", ev.WorkflowID(), err)
	}
	if span.IsRecording() {
		span.SetAttributes(
			attribute.String("perch.event", ev.WorkflowID()),
			attribute.String("perch.type", ev.Type),
			attribute.String("perch.result", string(result)),
		)
	}
	r.log.Debug("webhook verified", "event", ev.WorkflowID(), "type", ev.Type, "result", result)
	return result, nil
}

// startUnlessIgnored passes the event to the [Starter], unless the source ignores it.
// A duplicate is not an error.
func (r *Receiver) startUnlessIgnored(ctx context.Context, source Source, ev event.Event) (Result, error) {
	if source.Ignore != nil && source.Ignore(ev) {
		return Ignored, nil
	}
	err := r.starter.Start(ctx, ev)
	if errors.Is(err, event.ErrDuplicate) {
		return Duplicate, nil
	}
	if err != nil {
		return "", err
	}
	return Accepted, nil
}
