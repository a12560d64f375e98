package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/plan"
)

// heldBackError says that a wait's result is not certain yet, because an event that could
// change it may still be on its way to the timeline. Nothing has failed.
type heldBackError struct{ reason string }

// reportCheck returns the outcome of a check whose result may be held back.
func (a *Activities) reportCheck(ctx context.Context, ev event.Event, holding bool, result plan.Result, err error) (plan.Result, error) {
	_, heldBack := errors.AsType[heldBackError](err)
	switch {
	case heldBack && holding:
		// Temporal asks again, which adds nothing to the history, and shows the reason meanwhile.
		return result, temporalError(plan.Failure{Message: safeMessage(a.config.Load(), err)}, false)
	case heldBack:
		return plan.Result{Pending: true, HeldBack: true}, nil
	case err != nil && holding:
		// The workflow makes an ordinary check next, and shows it as failing if that fails too.
		return plan.Result{Pending: true}, nil
	}
	return result, a.internalError(ctx, ev, err)
}

// checkRecorded fails with [heldBackError] unless every event that the query selects is recorded.
func (a *Activities) checkRecorded(ctx context.Context, query intake.Query) error {
	reason, err := a.dependencies(ctx).Unrecorded(ctx, query)
	if err == nil && reason != "" {
		return heldBackError{reason}
	}
	return err
}

// intakeChecker returns the checker for the current workflow's task queue.
func (a *Activities) intakeChecker(ctx context.Context) intake.Checker {
	return intake.Checker{
		Spool:        a.opts.Spool,
		StartedUntil: a.opts.StartedUntil,
		Tracker:      a.opts.Tracker,
		Index:        activity.GetClient(ctx),
		TaskQueue:    activity.GetInfo(ctx).TaskQueue,
		Store:        a.opts.Store,
	}
}

func (e heldBackError) Error() string { return e.reason }
