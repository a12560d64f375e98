package ops

import (
	"context"
	"slices"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/plan"
)

var (
	errNotStarted  = conflictf("the event is in the spool, and has not started")
	errHistoryFull = conflictf("%s", plan.HistoryFullMessage)
)

// minRetryEntries is how many history entries a retry needs, at the least, to get as far as a step.
const minRetryEntries = 50

// ActionRequest holds the options of an action on one event.
type ActionRequest struct {
	// DryRun checks whether the action is possible, and changes nothing.
	DryRun bool `json:"dry_run,omitempty"`
	// Force lets a retry repeat a step even though its destination may then do the work twice.
	// It lets a release take a key from a handler that is still running.
	Force bool `json:"force,omitempty"`
	// Now lets a retry also act on a step that is still being retried. The step is tried again at once.
	Now bool `json:"now,omitempty"`
	// Handler is the name of the handler to replay, or of the one whose key to release or whose group to close.
	Handler string `json:"handler,omitempty"`
	// Token makes a replay idempotent: a second request for the same event and handler with the
	// same token starts nothing. If it is empty, every request starts a new replay.
	Token string `json:"token,omitempty"`
}

// ActionResult is the outcome of an action on one event.
type ActionResult struct {
	// ID is the id of the event.
	ID string `json:"id"`
	// Replay is the id of the workflow that a replay started.
	Replay string `json:"replay,omitempty"`
	// Duplicate says that an earlier request with the same token had started that replay.
	Duplicate bool `json:"duplicate,omitempty"`
	// Skipped is set if a replay started nothing. It says why the handler does not match the event.
	Skipped string `json:"skipped,omitempty"`
}

// Retry resumes each failed handler of an event at the step that failed. A
// dead-lettered event is put back in the spool's queue instead, and a workflow
// that has stopped, or whose tasks keep failing, goes on from where it was.
func (s *Service) Retry(ctx context.Context, id string, req ActionRequest) (ActionResult, error) {
	result := ActionResult{ID: id}
	deadLetter, err := s.findDeadLetter(ctx, id)
	if err != nil {
		return result, err
	}
	if deadLetter != nil {
		if req.DryRun {
			return result, nil
		}
		return result, s.Spool.Retry(ctx, *deadLetter)
	}

	described, err := s.describeUnfinished(ctx, id)
	if err != nil {
		return result, err
	}
	run := described.GetWorkflowExecutionInfo()
	if isStranded(run) {
		return result, s.resume(ctx, run, req)
	}
	if err := s.checkRetry(ctx, described, req); err != nil {
		return result, err
	}
	if req.DryRun {
		return result, nil
	}
	return result, s.Starter.Client.SignalWorkflow(ctx, id, "", plan.SignalRetry, plan.RetrySignal{Force: req.Force, Now: req.Now})
}

// checkRetry returns an error if the event's workflow has nothing that a retry could resume.
func (s *Service) checkRetry(ctx context.Context, described *workflowservice.DescribeWorkflowExecutionResponse, req ActionRequest) error {
	run := described.GetWorkflowExecutionInfo()
	if stateOf(run) != plan.Failed {
		if stuck := s.stuckChildren(ctx, described); len(stuck) > 0 {
			return conflictf("%s needs no retry, and goes on by itself once this is fixed: %s", stuck[0].label, stuck[0].message())
		}
		return s.checkRetryNow(ctx, run, req)
	}
	if isHistoryFull(run) {
		return errHistoryFull
	}
	var report plan.Report
	if err := s.readReport(ctx, run, &report); err != nil {
		return nil //nolint:nilerr // The workflow makes the same check, so it is safe to go on without a report.
	}
	if failedForLackOfRoom(report) {
		return errHistoryFull
	}
	if steps := stepsNeedingForce(report, time.Now()); len(steps) > 0 && !req.Force {
		return conflictf("%s may have taken effect, and the idempotency key has expired at the destination; "+
			"check there, then retry with --force", strings.Join(steps, " and "))
	}
	return nil
}

// checkRetryNow is [Service.checkRetry] for an event that is still running.
func (s *Service) checkRetryNow(ctx context.Context, run *workflowpb.WorkflowExecutionInfo, req ActionRequest) error {
	switch {
	case failureSummary(run) == "":
		return conflictf("no handler has failed; the event is still running")
	case !req.Now:
		return conflictf("no handler has failed; the event is still running, and --now makes its next attempt at once")
	case isHistoryFull(run):
		return errHistoryFull
	}
	var report plan.Report
	if err := s.readReport(ctx, run, &report); err != nil {
		return err
	}
	if !slices.ContainsFunc(report.Handlers, func(h plan.HandlerReport) bool { return h.CanRetryNow }) {
		return conflictf("no step can be tried again now: the event is waiting for Perch itself, or was started by an older Perch")
	}
	return nil
}

// isHistoryFull reports whether a run's history has no room for a retry, which starts with a new plan.
func isHistoryFull(run *workflowpb.WorkflowExecutionInfo) bool {
	return run.GetHistorySizeBytes()+plan.MaxPayloadBytes > plan.MaxHistoryBytes ||
		run.GetHistoryLength()+minRetryEntries > plan.MaxHistoryEntries
}

// failedForLackOfRoom reports whether the history was too full for each handler that has failed.
func failedForLackOfRoom(report plan.Report) bool {
	anyFailed := false
	for _, handler := range report.Handlers {
		if handler.State != plan.Failed {
			continue
		}
		if handler.Error != plan.HistoryFullMessage {
			return false
		}
		anyFailed = true
	}
	return anyFailed
}

// stepsNeedingForce returns, as "handler/step", every step that only a forced
// retry would repeat. It returns nil if any failed handler can be retried
// without force, because a plain retry then has something to do.
func stepsNeedingForce(report plan.Report, now time.Time) []string {
	var names []string
	for _, handler := range report.Handlers {
		needsForce := false
		for _, step := range handler.Steps {
			if !step.ForceAfter.IsZero() && now.After(step.ForceAfter) {
				needsForce = true
				names = append(names, handler.Name+"/"+step.ID)
			}
		}
		if handler.State == plan.Failed && !needsForce {
			return nil
		}
	}
	return names
}

// Cancel ends an event that is running or is waiting for an operator. A
// dead-lettered event is deleted from the spool instead.
func (s *Service) Cancel(ctx context.Context, id string, req ActionRequest) (ActionResult, error) {
	result := ActionResult{ID: id}
	deadLetter, err := s.findDeadLetter(ctx, id)
	if err != nil {
		return result, err
	}
	if deadLetter != nil {
		if req.DryRun {
			return result, nil
		}
		return result, s.Spool.Drop(ctx, *deadLetter)
	}

	// A cancel reads nothing of the event, so it works even if the event's encryption key is lost.
	ctx = encryption.WithoutEncryption(ctx)
	described, err := s.describeUnfinished(ctx, id)
	if err != nil || req.DryRun {
		return result, err
	}
	if run := described.GetWorkflowExecutionInfo(); isStranded(run) || cluster.IsPlaceholder(run) {
		return result, s.abandon(ctx, run)
	}
	if err := s.Starter.Client.CancelWorkflow(ctx, id, ""); err != nil {
		return result, err
	}
	return result, s.terminateStuckChildren(ctx, described)
}

// findDeadLetter returns the event if it is dead-lettered in the spool, and nil
// if it is not in the spool. No action applies to an event that is still queued
// in the spool, so that is an error.
func (s *Service) findDeadLetter(ctx context.Context, id string) (*spool.Row, error) {
	row, err := s.findSpooled(ctx, id)
	if err != nil {
		return nil, err
	}
	if row != nil && row.DeadLetterReason == "" {
		return nil, errNotStarted
	}
	return row, nil
}

// describeUnfinished describes the event's workflow, or returns an error if the event has ended.
func (s *Service) describeUnfinished(ctx context.Context, id string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	hasEnded := func(state plan.State) error {
		return conflictf("the event has ended as %s; use `perch events replay` to run a handler again%s", state, s.groupHint(ctx, id))
	}
	described, err := s.describe(ctx, id)
	if err != nil {
		if _, err := s.orLogged(ctx, id, err); err != nil {
			return nil, err
		}
		return nil, hasEnded(plan.Done)
	}
	if run := described.GetWorkflowExecutionInfo(); !isOpen(run) && !hasStopped(run) {
		return nil, hasEnded(stateOf(run))
	}
	return described, nil
}
