// Package wake tells the workflows that wait for an event that it has been recorded.
package wake

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

const (
	// concurrency is how many workflows one event signals at the same time.
	concurrency = 4
	// maxQuickWaits and maxQuickSignals are the most waits that [Waker.WakeIfFew] tests, and the most workflows that it signals.
	maxQuickWaits   = 500
	maxQuickSignals = concurrency
)

// SignalFunc signals a waiting workflow, and reports whether it is still running.
type SignalFunc func(ctx context.Context, workflowID string, signal plan.WakeSignal) (running bool, err error)

// Signal is a [SignalFunc], once it is given a client.
func Signal(ctx context.Context, c client.Client, workflowID string, signal plan.WakeSignal) (running bool, err error) {
	err = c.SignalWorkflow(ctx, workflowID, "", plan.SignalWake, signal)
	if _, finished := errors.AsType[*serviceerror.NotFound](err); finished {
		return false, nil
	}
	return true, err
}

// Waker wakes the waits of one store. It is safe for concurrent use.
type Waker struct {
	store      *store.Store
	signal     SignalFunc
	conditions *conditionCache
}

// New returns a waker.
func New(s *store.Store, signal SignalFunc) *Waker {
	return &Waker{store: s, signal: signal, conditions: newConditionCache()}
}

// WakeIfFew wakes the waits that a recorded event may end. If there are many, it wakes none and reports false.
func (w *Waker) WakeIfFew(ctx context.Context, request plan.WakeRequest) (woken bool, err error) {
	waits, err := w.store.Waiters(ctx, request.Event, request.Parent)
	if err != nil || len(waits) > maxQuickWaits {
		return false, err
	}
	ended := w.waitsEndedBy(ctx, request.Event, waits)
	if len(ended) > maxQuickSignals {
		return false, nil
	}
	return true, w.signalWaits(ctx, request.Event, ended)
}

// WakeAll wakes the waits that a recorded event may end, however many there are.
func (w *Waker) WakeAll(ctx context.Context, request plan.WakeRequest) error {
	waits, err := w.store.Waiters(ctx, request.Event, request.Parent)
	if err != nil {
		return err
	}
	return w.signalWaits(ctx, request.Event, w.waitsEndedBy(ctx, request.Event, waits))
}

// waitsEndedBy returns the waits whose conditions do not reject the event, by their workflow's id.
func (w *Waker) waitsEndedBy(ctx context.Context, ev event.Event, waits []store.Wait) map[string][]store.Wait {
	if len(waits) == 0 {
		return nil
	}
	ended := map[string][]store.Wait{}
	awaited := expr.NewAwaited(store.AsRecorded(ev))
	for _, wait := range waits {
		c := w.conditions.load(ctx, w.store, wait)
		if c == nil || !c.rejects(awaited) {
			ended[wait.WorkflowID] = append(ended[wait.WorkflowID], wait)
		}
	}
	return ended
}

// signalWaits sends one signal to each workflow.
func (w *Waker) signalWaits(ctx context.Context, ev event.Event, waitsByWorkflow map[string][]store.Wait) error {
	var signals errgroup.Group
	signals.SetLimit(concurrency)
	for workflowID, waits := range waitsByWorkflow {
		signals.Go(func() error {
			if err := w.signalWorkflow(ctx, ev, workflowID, waits); err != nil {
				return fmt.Errorf("waking %s: %w", workflowID, err)
			}
			return nil
		})
	}
	return signals.Wait()
}

// signalWorkflow wakes the waits of one workflow, or removes them if it has ended.
func (w *Waker) signalWorkflow(ctx context.Context, ev event.Event, workflowID string, waits []store.Wait) error {
	signal := plan.WakeSignal{EventID: ev.WorkflowID()}
	for _, wait := range waits {
		signal.Steps = append(signal.Steps, wait.Step)
	}
	running, err := w.signal(ctx, workflowID, signal)
	if err != nil || running {
		return err
	}
	for _, wait := range waits {
		if err := w.store.Unwatch(ctx, wait); err != nil {
			return err
		}
	}
	return nil
}
