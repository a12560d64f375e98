// Package bulk records the events of a source that has `bulk: true`, thousands at a time
// and without a workflow for each. It does what planning would do for an event that only
// joins groups: it logs the event, adds it to its timeline and its groups, and wakes its waits.
//
// The spool calls it, and keeps each event until all of that is done.
package bulk

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/wake"
)

const (
	// recordTimeout limits the work on one batch.
	recordTimeout = 2 * time.Minute
	// maxCallsAtOnce limits the events about which Temporal is called at the same time.
	maxCallsAtOnce = 8
)

// Recorder implements the spool's Bulk. It is safe for concurrent use once its fields are set.
type Recorder struct {
	Config func() *config.Config
	Log    *store.Log
	Waker  *wake.Waker
	// Older finds the ids that only Temporal has.
	Older *OlderIDs
	// Ready is called before each batch. An error leaves the batch in the spool.
	Ready func() error
	// OnDuplicate is called for each event whose id was taken.
	OnDuplicate func(event.Event)
	// OnRecorded is called after each batch, because groups may have become due.
	OnRecorded func()
}

// MayRecord reports whether any event of this source and type can do without a workflow.
func (r *Recorder) MayRecord(source, eventType string) bool {
	return mayRecord(r.Config(), source, eventType)
}

func mayRecord(cfg *config.Config, source, eventType string) bool {
	if s := cfg.Sources[source]; s == nil || !s.Bulk {
		return false
	}
	for _, h := range cfg.Handlers {
		if need := h.WorkflowNeed(); need.Reason != "" && !need.IsConditional && h.Handles(source, eventType) {
			return false
		}
	}
	return true
}

// NeedsWorkflow reports whether the `if` of some handler gives the event a workflow. It evaluates nothing unless one could.
func (r *Recorder) NeedsWorkflow(ev event.Event) bool {
	cfg := r.Config()
	mayNeed := func(h *config.Handler) bool { return h.WorkflowNeed().Reason != "" && h.Handles(ev.Source, ev.Type) }
	return slices.ContainsFunc(cfg.Handlers, mayNeed) && !Takes(cfg, ev)
}

// Takes reports whether an event would be recorded in bulk now.
func Takes(cfg *config.Config, ev event.Event) bool {
	_, _, ok := evaluate(cfg, ev, time.Now())
	return ok
}

// evaluate returns what is to be recorded for an event. It reports false if the event needs a
// workflow. That includes any whose expressions fail, because only a workflow can show the failure.
func evaluate(cfg *config.Config, ev event.Event, now time.Time) (added store.NewEvent, joins []store.Joining, ok bool) {
	if !mayRecord(cfg, ev.Source, ev.Type) || len(ev.Body) > plan.MaxInHistory {
		return added, nil, false
	}
	ev, change, err := cfg.Sources[ev.Source].Track(ev)
	if err != nil {
		return added, nil, false
	}
	scope := expr.NewScope(ev, plan.Scope{Now: now}, nil)
	for _, h := range cfg.Handlers {
		if !h.Handles(ev.Source, ev.Type) {
			continue
		}
		mismatch, err := h.Mismatch(ev, scope)
		if mismatch != "" {
			continue
		}
		if err != nil || h.WorkflowNeed().Reason != "" {
			return added, nil, false
		}
		keys, err := h.Flow.KeysOf(ev, scope)
		if err != nil {
			return added, nil, false
		}
		joins = append(joins, store.Joining{Definition: h.Flow, Keys: keys})
	}
	return store.NewEvent{Event: ev, Change: change}, joins, true
}

// Record records the events that it can, and reports for each whether it needs a workflow instead. It is safe to repeat.
func (r *Recorder) Record(ctx context.Context, events []event.Event) (needsWorkflow []bool, err error) {
	if err := r.Ready(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()

	cfg := r.Config()
	now := time.Now().UTC().Truncate(time.Millisecond)
	needsWorkflow = make([]bool, len(events))
	batch := make([]store.BulkEvent, 0, len(events))
	for i, ev := range events {
		added, joins, ok := evaluate(cfg, ev, now)
		if needsWorkflow[i] = !ok; ok {
			batch = append(batch, r.Log.NewBulkEvent(added, joins))
		}
	}
	if len(batch) == 0 {
		return needsWorkflow, nil
	}

	batch, older, err := r.Older.split(ctx, batch)
	if err != nil {
		return nil, err
	}
	if err := r.Log.RecordBulk(ctx, batch); err != nil {
		return nil, err
	}
	if err := r.wakeWaits(ctx, batch); err != nil {
		return nil, err
	}
	for _, e := range append(batch, older...) {
		if !e.IsNew {
			r.OnDuplicate(e.Event)
		}
	}
	r.OnRecorded()
	return needsWorkflow, nil
}

// wakeWaits includes the events that were recorded before, because the attempt that recorded them may have ended just here.
func (r *Recorder) wakeWaits(ctx context.Context, batch []store.BulkEvent) error {
	var keys []string
	for _, e := range batch {
		keys = append(keys, e.Event.Resource, e.Change.Parent)
	}
	watched, err := r.Log.Watched(ctx, keys)
	if err != nil {
		return err
	}
	wakes, ctx := errgroup.WithContext(ctx)
	wakes.SetLimit(maxCallsAtOnce)
	for _, e := range batch {
		if e.Event.Resource != "" && (watched[e.Event.Resource] || watched[e.Change.Parent]) {
			wakes.Go(func() error { return r.Waker.WakeAll(ctx, plan.WakeRequest{Event: e.Event, Parent: e.Change.Parent}) })
		}
	}
	return wakes.Wait()
}
