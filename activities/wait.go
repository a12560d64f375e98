package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/wake"
)

// promptCheck is how soon after an event's receipt a wait finds it, if there is no backlog.
const promptCheck = 2 * time.Second

// checkWait searches the timeline for the event that a wait step wants. If it is not
// there yet, the wait stays registered, and recording that event will signal the workflow.
func (a *Activities) checkWait(ctx context.Context, task plan.Task, body converter.RawValue) (plan.Result, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	result, err := a.searchTimeline(ctx, task, body)
	if task.Wait.Start.IsZero() {
		return result, a.internalError(ctx, task.Event, err) // A plan of version 1 knows no result that is held back.
	}
	return a.reportCheck(ctx, task.Event, task.Wait.Holding, result, err)
}

func (a *Activities) searchTimeline(ctx context.Context, task plan.Task, body converter.RawValue) (result plan.Result, err error) {
	if a.opts.Store == nil {
		return result, errNoStore
	}
	scope, release, err := a.loadTask(ctx, &task, body)
	defer release()
	if err != nil {
		return result, err
	}
	state := task.Wait
	wait := store.Wait{
		Source:     cmp.Or(task.Step.Wait.Source, task.Event.Source),
		Resource:   state.Resource,
		WorkflowID: currentWorkflowID(ctx),
		Step:       task.Title(),
		Types:      task.Step.Wait.For,
		Start:      state.Start,
		Deadline:   state.Deadline,
	}

	wantsSignals := !state.DeadlinePassed && !state.Polling && !state.Holding
	if wantsSignals && len(state.WokenBy) == 0 {
		if err := a.opts.Store.WatchIf(ctx, wait, wake.ConditionOf(task)); err != nil {
			return result, err
		}
	}
	found, err := a.decideWait(ctx, task, scope, wait)
	if _, heldBack := errors.AsType[heldBackError](err); heldBack && !state.Holding {
		// The check is repeated until the wait ends, so signals would only fill its history.
		err = cmp.Or(a.opts.Store.Unwatch(ctx, wait), err)
	}
	if err != nil {
		return result, err
	}

	finished := found != nil || state.DeadlinePassed
	if finished {
		result.Output = waitOutput(task, found)
		a.storeLargeOutputs(ctx, task, &result.Output)
	}
	if found != nil {
		result.ReceivedAt = found.ReceivedAt
	}
	result.Pending = !finished
	if finished || state.Polling {
		err = a.opts.Store.Unwatch(ctx, wait)
	}
	return result, err
}

// decideWait returns the event that ends the wait, or nil if there is none so far. It fails
// with [heldBackError] if the result could be changed by an event that is not yet recorded.
func (a *Activities) decideWait(ctx context.Context, task plan.Task, scope *expr.Scope, wait store.Wait) (*event.Event, error) {
	found, err := a.findAwaited(ctx, task.Step.Wait.If, scope, wait, task.Wait.WokenBy)
	earlier := intake.Query{Source: wait.Source, Resource: wait.Resource, Types: wait.Types, Before: wait.Deadline}
	switch {
	case err != nil:
		return nil, err
	case found == nil && !task.Wait.DeadlinePassed:
		return nil, nil
	case found == nil:
		err = a.checkRecorded(ctx, earlier)
	case acceptsAnyMatch(task):
		return found, nil
	default:
		earlier.Before = found.ReceivedAt
		if wait.Start.After(found.ReceivedAt) {
			earlier.Before = wait.Start
		}
		err = a.checkNotOvertaken(ctx, task, earlier)
	}
	if err != nil {
		return nil, err
	}
	// An earlier event may have been recorded meanwhile, or may not have woken the wait yet.
	return a.findAwaited(ctx, task.Step.Wait.If, scope, wait, nil)
}

// acceptsAnyMatch reports whether a wait ends with the event that it finds, without looking for an earlier one.
func acceptsAnyMatch(task plan.Task) bool {
	// One type and a condition usually single out one event. To make sure of that, each
	// of many such waits on a resource would have to test the events of all the others.
	types := task.Step.Wait.For
	singlesOutEvent := task.Step.Wait.If != "" && len(types) == 1 && !strings.Contains(types[0], "*")
	isVersion1 := task.Wait.Start.IsZero()
	return singlesOutEvent || isVersion1
}

// checkNotOvertaken is [Activities.checkRecorded] for a wait that has found an event. It asks
// only if there is a sign of a backlog or an outage, so an idle Perch pays nothing for it.
func (a *Activities) checkNotOvertaken(ctx context.Context, task plan.Task, earlier intake.Query) error {
	isLate := task.Wait.Holding || time.Since(earlier.Before) > promptCheck
	// The store rounds times down, and the other events of the same request must count too.
	earlier.Before = earlier.Before.Add(time.Microsecond)
	// Classes take turns in the spool, so an event of another type may be far behind the one that was found.
	isSpooled := a.opts.Spool != nil && !a.opts.Spool.Progress(earlier.Resource).UntilFor(earlier.Source, earlier.Types...).After(earlier.Before)
	if !isLate && !isSpooled && !a.recordingFailedRecently() && !a.opts.Tracker.Has(earlier) {
		return nil
	}
	// A node that is lost must not stop every wait for an hour.
	earlier.SkipOtherNodes = true
	return a.checkRecorded(ctx, earlier)
}

// findAwaited returns the first event that meets the wait's condition, or nil. If any
// event ids are given, it looks only at those events.
func (a *Activities) findAwaited(
	ctx context.Context, condition string, scope *expr.Scope, wait store.Wait, among []string,
) (found *event.Event, err error) {
	var conditionErr error
	err = a.opts.Store.SearchAmong(ctx, wait, among, func(_ string, candidate event.Event) (done bool) {
		var met bool
		met, conditionErr = meetsCondition(scope, condition, candidate)
		if met {
			found = &candidate
		}
		return met || conditionErr != nil
	})
	return found, cmp.Or(err, Permanent(conditionErr))
}

// meetsCondition evaluates a condition on `awaited`. Every event meets an empty one.
func meetsCondition(scope *expr.Scope, condition string, awaited event.Event) (bool, error) {
	if condition == "" {
		return true, nil
	}
	scope.SetAwaited(awaited)
	return scope.Bool(condition)
}

// waitOutput returns the outputs of a wait step. A nil event means that it timed out.
func waitOutput(task plan.Task, found *event.Event) (output plan.Output) {
	withoutBody, _ := json.Marshal(found) // This cannot fail, because the event's times are in range.
	output.Set("timed_out", strconv.AppendBool(nil, found == nil))
	output.Set("event", withoutBody)
	if found != nil {
		task.KeepOutput(&output, "body", event.JSON(found.Body))
	}
	return output
}
