package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/wake"
)

// Each entry of a handler's cancel_on is a wait with no deadline, which lasts as long as the handler.

// asWait returns an entry of cancel_on as the store has it.
func asWait(ctx context.Context, handler string, watch plan.Watch) store.Wait {
	return store.Wait{
		Source:     watch.Source,
		Resource:   watch.Resource,
		WorkflowID: eventWorkflowID(ctx),
		Step:       handler + "/" + watch.ID,
		Types:      watch.For,
		Deadline:   store.NoDeadline,
	}
}

// watch is the activity [plan.ActivityWatch].
func (a *Activities) watch(ctx context.Context, check plan.StopCheck, body converter.RawValue) (plan.CancelOn, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	release, err := a.loadStopCheck(ctx, &check, body)
	defer release()
	if err == nil {
		check.CancelOn, err = step.ResolveWatches(check.Event, check.CancelOn)
		err = Permanent(err)
	}
	for _, watch := range check.CancelOn.Watches {
		if err == nil {
			condition := wake.Condition{If: watch.If, Event: check.Event, Scope: plan.Scope{Resource: check.CancelOn.Resource, Vars: watch.Vars}}
			if _, isGroup := plan.SelectionOf(body); isGroup {
				condition = wake.Condition{} // See wake.ConditionOf.
			}
			err = a.opts.Store.WatchIf(ctx, asWait(ctx, check.Handler, watch), condition.Encode())
		}
	}
	return check.CancelOn, a.internalError(ctx, check.Event, err)
}

// unwatch is the activity [plan.ActivityUnwatch].
func (a *Activities) unwatch(ctx context.Context, check plan.StopCheck, _ converter.RawValue) error {
	if a.opts.Store == nil {
		return nil
	}
	var err error
	for _, watch := range check.CancelOn.Watches {
		err = cmp.Or(err, a.opts.Store.Unwatch(ctx, asWait(ctx, check.Handler, watch)))
	}
	return a.internalError(ctx, check.Event, err)
}

// checkStop is the activity [plan.ActivityCheckStop].
func (a *Activities) checkStop(ctx context.Context, check plan.StopCheck, body converter.RawValue) (result plan.Result, err error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	release, err := a.loadStopCheck(ctx, &check, body)
	defer release()
	if err == nil {
		result.StoppedBy, err = a.decideStop(ctx, check, expr.NewScope(check.Event, plan.Scope{}, nil))
	}
	return a.reportCheck(ctx, check.Event, check.Holding, result, err)
}

func (a *Activities) loadStopCheck(ctx context.Context, check *plan.StopCheck, body converter.RawValue) (release func(), err error) {
	if a.opts.Store == nil {
		return func() {}, errNoStore
	}
	return a.loadEvent(ctx, &check.Event, body)
}

// decideStop returns the event that stops the handler, or nil. It fails with [heldBackError] if
// there is none, but one that was acknowledged before the check's time may not be recorded yet.
func (a *Activities) decideStop(ctx context.Context, check plan.StopCheck, eventScope *expr.Scope) (*plan.StoppedBy, error) {
	found, err := a.findStop(ctx, check, eventScope)
	if found != nil || err != nil || check.Before.IsZero() {
		return found, err
	}
	for _, watch := range check.CancelOn.Watches {
		earlier := intake.Query{Source: watch.Source, Resource: watch.Resource, Types: watch.For, Before: check.Before}
		if err := a.checkRecorded(ctx, earlier); err != nil {
			return nil, err
		}
	}
	return a.findStop(ctx, check, eventScope)
}

// findStop searches the timelines. A condition that cannot be evaluated for one event is an error
// only if no other event stops the handler. The scope is any that has the handler's event.
func (a *Activities) findStop(ctx context.Context, check plan.StopCheck, eventScope *expr.Scope) (found *plan.StoppedBy, err error) {
	if a.opts.Store == nil {
		return nil, errNoStore
	}
	scope := eventScope.Sibling(plan.Scope{Resource: check.CancelOn.Resource})
	var conditionErr error
	for _, watch := range check.CancelOn.Watches {
		scope.SetVars(watch.Vars)
		err := a.opts.Store.SearchAmong(ctx, asWait(ctx, check.Handler, watch), nil, func(id string, candidate event.Event) (done bool) {
			if id == check.Event.WorkflowID() {
				return false // An event does not stop its own handler.
			}
			met, err := meetsCondition(scope, watch.If, candidate)
			if err != nil && conditionErr == nil {
				conditionErr = fmt.Errorf("checking the event %s: %w", id, err)
			}
			if met {
				found = &plan.StoppedBy{ID: id, Type: candidate.Type}
			}
			return met
		})
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, Permanent(conditionErr)
}

// stopCheck returns the check for the attempt's handler.
func (at *attempt) stopCheck() plan.StopCheck {
	return plan.StopCheck{Event: at.task.Event, Handler: at.task.Handler, CancelOn: *at.task.CancelOn}
}

// mayBeStopped reports whether the attempt should be left to the workflow, which makes a check of its own.
// The signal about an event may still be on its way, or the event itself may be behind a backlog.
func (at *attempt) mayBeStopped(ctx context.Context, scope *expr.Scope) bool {
	// A node that reports to others is always a little behind, which alone must not put off every retry.
	const usualDelay = 5 * time.Second
	if at.task.CancelOn == nil {
		return false
	}
	check := at.stopCheck()
	// The workflow has itself waited for earlier events if it has scheduled this attempt after a delay.
	if isTemporalsRetry := activity.GetInfo(ctx).Attempt > 1; isTemporalsRetry {
		check.Before = time.Now().Add(-usualDelay)
	}
	found, err := at.activities.decideStop(ctx, check, scope)
	// The on_failure steps run all the same if a condition cannot be evaluated, because that may be what they report.
	isInOnFailure := at.task.Scope.Error != nil
	return found != nil || err != nil && (!isInOnFailure || !step.IsPermanent(err))
}

// outlastStop returns a context that ends with ctx, unless that is canceled because an event has stopped
// the handler. An attempt in flight then finishes. Temporal does not say why it cancels, so the store is asked.
func (at *attempt) outlastStop(ctx context.Context, scope *expr.Scope) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	lasting, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	check := at.stopCheck()
	unregister := context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return
		}
		asking, stopAsking := context.WithTimeout(lasting, time.Second)
		defer stopAsking()
		if found, _ := at.activities.findStop(asking, check, scope); found == nil {
			cancel()
		}
	})
	return lasting, func() {
		unregister()
		cancel()
	}
}
