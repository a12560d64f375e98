package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

// optionalLogTimeout limits the wait for the store, for an event that can be handled without it.
const optionalLogTimeout = 2 * time.Second

// recordEvent adds the event to the log and to its resource's timeline, sets the plan's resource, and wakes
// the workflows that wait for the event. Without a store it does nothing. It may fail with a [store.IsRefusal] error.
func (a *Activities) recordEvent(
	ctx context.Context, p *plan.Plan, request plan.Request, source *config.Source, added store.NewEvent,
) (err error) {
	ev := added.Event
	log := store.LogOf(a.opts.Store)
	isReplay := plan.ReplayOf(currentWorkflowID(ctx)) != ""
	var resource store.Resource
	switch {
	case log == nil, isReplay && ev.Resource == "":
	case ev.Resource == "" && (source.Bulk || log.HasBulk()):
		err = log.Add(ctx, added) // The row is the claim on the id.
	case ev.Resource == "":
		err = a.logIfPossible(ctx, added)
	case isReplay:
		resource, err = a.opts.Store.Record(ctx, ev, added.Change)
	default:
		resource, err = log.Record(ctx, added)
	}
	if err != nil && !store.IsRefusal(err) {
		a.recordingFailedAt.Store(time.Now().Unix())
		return err
	}
	wake := plan.WakeRequest{Event: ev, Parent: added.Change.Parent}
	if errors.Is(err, store.ErrInBulk) && ev.Resource != "" {
		// The bulk drain may have ended between recording the event and waking its waits.
		return cmp.Or(a.waker.WakeAll(ctx, wake), err)
	}
	if err != nil || resource.Key == "" {
		return err
	}
	p.Resource = resourceState(source, resource)

	// Waits are woken even if the event was recorded before, because the attempt
	// that recorded it may have ended just here.
	isRetryOrReplay := request.OnlyHandler != ""
	if isRetryOrReplay {
		return a.waker.WakeAll(ctx, wake)
	}
	// Waking many would delay the event's own handlers, so an activity does that beside them.
	woken, err := a.waker.WakeIfFew(ctx, wake)
	if !woken {
		p.WakeLater = &wake
	}
	return err
}

// logIfPossible adds an event that has no resource to the log. Nothing waits for such an event, so
// it does not wait for a PostgreSQL that is down. The backfill adds it later.
func (a *Activities) logIfPossible(ctx context.Context, added store.NewEvent) error {
	log := store.LogOf(a.opts.Store)
	if !log.IsRemote() {
		return log.Add(ctx, added)
	}
	if log.IsErased(added.Event.WorkflowID()) {
		return store.ErrErased
	}
	if time.Since(time.UnixMilli(a.loggingFailedAt.Load())) < optionalLogTimeout {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, optionalLogTimeout)
	defer cancel()
	err := log.Add(ctx, added)
	if err != nil && !store.IsRefusal(err) {
		a.loggingFailedAt.Store(time.Now().UnixMilli())
		return nil
	}
	return err
}

// readResource reads the current state of the request's resource.
func (a *Activities) readResource(ctx context.Context, request plan.Request, _ converter.RawValue) (*plan.Resource, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	resource, err := a.currentResource(ctx, a.config.Load(), request.Event, *request.Resource)
	return resource, a.internalError(ctx, request.Event, err)
}

// currentResource returns the state that a resource has now.
func (a *Activities) currentResource(ctx context.Context, cfg *config.Config, ev event.Event, known plan.Resource) (*plan.Resource, error) {
	source := cfg.Sources[ev.Source]
	if source == nil || a.opts.Store == nil {
		return nil, fmt.Errorf("this worker has no store, or no source %q", ev.Source)
	}
	resource, err := a.opts.Store.Resource(ctx, source.Name, known.Key)
	if errors.Is(err, store.ErrNotFound) {
		return &known, nil // The resource has been pruned meanwhile.
	}
	if err != nil {
		return nil, err
	}
	state := resourceState(source, resource)
	state.FirstAt = known.FirstAt
	return a.withFirstAt(ctx, cfg, ev, *state)
}

// withFirstAt returns the resource with the time of its earliest event, if some expression reads that.
func (a *Activities) withFirstAt(ctx context.Context, cfg *config.Config, ev event.Event, resource plan.Resource) (*plan.Resource, error) {
	if !cfg.ReadsFirstAt || a.opts.Store == nil {
		return &resource, nil
	}
	first, err := a.opts.Store.FirstAt(ctx, ev.Source, resource.Key)
	// The earliest events may have been pruned since the handler last looked.
	for _, at := range []time.Time{first, cmp.Or(ev.Time, ev.ReceivedAt).UTC().Truncate(time.Microsecond)} {
		if !at.IsZero() && (resource.FirstAt.IsZero() || at.Before(resource.FirstAt)) {
			resource.FirstAt = at
		}
	}
	return &resource, err
}

// resourceState returns a stored resource as expressions see it.
func resourceState(source *config.Source, r store.Resource) *plan.Resource {
	return &plan.Resource{Key: r.Key, Status: source.Summarize(r.Status, r.Parts), Version: r.Version}
}
