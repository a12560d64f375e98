package activities

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/scheme"
)

// record adds the event to its resource's timeline, and wakes whoever waits
// for it. It returns nil if there is no resource, or no store.
func (a *Activities) record(ctx context.Context, source *config.Source, ev event.Event, change scheme.Change) (*plan.Resource, error) {
	if a.opts.Store == nil || ev.Resource == "" {
		return nil, nil
	}
	resource, err := a.opts.Store.Record(ctx, ev, change)
	if err != nil {
		return nil, err
	}
	// Even for an event recorded before: that attempt may have ended just here.
	waits, err := a.opts.Store.Waiters(ctx, ev, change.Parent)
	if err != nil {
		return nil, err
	}
	for _, wait := range waits {
		running, err := a.world(ctx).Wake(ctx, wait.WorkflowID)
		if err == nil && !running {
			err = a.opts.Store.Unwatch(ctx, wait)
		}
		if err != nil {
			return nil, fmt.Errorf("waking %s: %w", wait.WorkflowID, err)
		}
	}
	return standing(source, resource), nil
}

// readStatus reads the resource again.
func (a *Activities) readStatus(ctx context.Context, req plan.Request, _ converter.RawValue) (*plan.Resource, error) {
	defer keepAlive(ctx)()
	source := a.config.Load().Sources[req.Event.Source]
	if source == nil || a.opts.Store == nil {
		return nil, a.delay(ctx, req.Event, fmt.Errorf("this worker has no store, or no source %q", req.Event.Source))
	}
	resource, err := a.opts.Store.Resource(ctx, source.Name, req.Resource.Key)
	if errors.Is(err, store.ErrNotFound) { // pruned meanwhile
		return req.Resource, nil
	}
	return standing(source, resource), a.delay(ctx, req.Event, err)
}

func standing(source *config.Source, r store.Resource) *plan.Resource {
	return &plan.Resource{Key: r.Key, Status: source.Summarize(r.Status, r.Parts), Version: r.Version}
}
