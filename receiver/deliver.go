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
	// storeTimeout leaves time to answer 503 before a sender gives up at 10 s.
	storeTimeout = 8 * time.Second
	// batchWidth is how many of one request's events are started at once.
	batchWidth = 32
)

// deliver returns nil only once every event is durable. Those that were started
// before a failure are duplicates when the sender tries again.
func (r *Receiver) deliver(ctx context.Context, source Source, delivery scheme.Delivery, now time.Time) error {
	// A sender that hangs up must not abandon a start half way: its workflow
	// would sit idle until the first task timed out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if token := delivery.Token; token != nil && !r.tokens.claim(ctx, *token) {
		return errTokenReused
	}
	start := func(ev event.Event) error {
		result, err := r.start(ctx, source, ev, now)
		if err == nil {
			r.observe(Outcome{Source: source.Name, Result: result, Fingerprint: delivery.Fingerprint, Took: time.Since(now)})
		}
		return err
	}
	if len(delivery.Events) == 1 {
		return start(delivery.Events[0])
	}
	starting, failed := errgroup.WithContext(ctx)
	starting.SetLimit(batchWidth)
	for _, ev := range delivery.Events {
		starting.Go(func() error {
			if failed.Err() != nil {
				return fmt.Errorf("storing a batch of %d events: %w", len(delivery.Events), failed.Err())
			}
			return start(ev)
		})
	}
	return starting.Wait()
}

func (r *Receiver) start(ctx context.Context, source Source, ev event.Event, now time.Time) (Result, error) {
	// Only a verified event is traced, and never as part of a trace that its sender names.
	ctx, span := otel.Tracer("perch").Start(ctx, "webhook "+source.Name, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(now))
	defer span.End()
	ev.Source, ev.IDPrefix, ev.ReceivedAt = source.Name, source.IDPrefix, now.UTC()
	if source.Resource != nil {
		ev.Resource = source.Resource(ev)
	}
	result := Accepted
	if source.Ignore != nil && source.Ignore(ev) {
		result = Ignored
	} else if err := r.starter.Start(ctx, ev); errors.Is(err, event.ErrDuplicate) {
		result = Duplicate
	} else if err != nil {
		span.SetStatus(codes.Error, "not stored")
		return "", fmt.Errorf("event %s: %w", ev.WorkflowID(), err)
	}
	if span.IsRecording() {
		span.SetAttributes(attribute.String("perch.event", ev.WorkflowID()), attribute.String("perch.type", ev.Type), attribute.String("perch.result", string(result)))
	}
	r.log.Debug("webhook verified", "event", ev.WorkflowID(), "type", ev.Type, "result", result)
	return result, nil
}
