package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

const (
	// isStopped selects the runs for which [hasStopped] is true.
	isStopped = "ExecutionStatus IN ('Failed', 'TimedOut', 'Terminated') AND PerchState != 'canceled' AND " +
		"(ExecutionStatus != 'Failed' OR PerchHandlers IS NULL)"
	isOpenRun = "ExecutionStatus = 'Running'"
	isChild   = "ParentWorkflowId IS NOT NULL"

	// idsPerQuery is how many ids one query of a scan names.
	idsPerQuery = 200
)

// strandedRun is an event that cannot go on, and whose search attributes do not say so.
type strandedRun struct {
	// Event has the cause that the scan found.
	Event
	// state is "failed" if the run has stopped, and "retrying" if it goes on once the cause is fixed.
	state     plan.State
	startedAt time.Time
	// reportsFailure says that the run is open, and also reports a failure of its own.
	reportsFailure bool
}

// strandedRuns is the result of one scan. Its keys are run ids. It is not changed once the scan has ended.
type strandedRuns struct {
	runs map[string]strandedRun
	// replaced holds the stopped runs whose event has a later run, because it was retried or
	// canceled. Temporal still lists them, and Perch leaves them out.
	replaced map[string]bool
}

// runIDs returns the ids of the runs that meet a condition, newest first.
func (found strandedRuns) runIDs(meets func(strandedRun) bool) []string {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(found.runs)), func(id string) bool { return !meets(found.runs[id]) })
	slices.SortFunc(ids, func(a, b string) int { return found.runs[b].startedAt.Compare(found.runs[a].startedAt) })
	return ids
}

func (found strandedRuns) add(run *workflowpb.WorkflowExecutionInfo, state plan.State, cause string) {
	stranded := strandedRun{
		Event:          summarize(run),
		state:          state,
		startedAt:      run.GetStartTime().AsTime(),
		reportsFailure: isOpen(run) && failureSummary(run) != "",
	}
	stranded.Cause = cause
	found.runs[run.GetExecution().GetRunId()] = stranded
}

// findStranded returns the result of a recent scan.
func (s *Service) findStranded(ctx context.Context) (strandedRuns, error) {
	return s.stranded.get(ctx, s.scan)
}

// scan looks for stranded runs. If there are none, it makes two queries. It takes from the
// previous scan what cannot have changed.
func (s *Service) scan(ctx context.Context, previous strandedRuns) (strandedRuns, error) {
	found := strandedRuns{runs: map[string]strandedRun{}, replaced: map[string]bool{}}
	if err := s.scanStopped(ctx, previous, found); err != nil {
		return strandedRuns{}, err
	}
	return found, s.scanStuck(ctx, found)
}

func (s *Service) scanStopped(ctx context.Context, previous, found strandedRuns) error {
	// Counting is always quick. A listing may read every finished event, to put a few in order.
	count, err := s.countWhere(ctx, isStopped)
	if err != nil || count == 0 {
		return err
	}
	stopped, err := s.listAll(ctx, s.visibilityQuery(isStopped))
	if err != nil {
		return err
	}
	var ids []string
	for _, run := range stopped {
		if runID := run.GetExecution().GetRunId(); previous.replaced[runID] {
			found.replaced[runID] = true
		} else {
			ids = append(ids, run.GetExecution().GetWorkflowId())
		}
	}
	runsByID, err := s.listRunsOf(ctx, ids)
	if err != nil {
		return err
	}

	for _, runs := range runsByID {
		for i, run := range runs {
			runID := run.GetExecution().GetRunId()
			switch known := previous.runs[runID]; {
			case !hasStopped(run):
			case i > 0:
				found.replaced[runID] = true
			case known.state == plan.Failed:
				found.runs[runID] = known
			default:
				found.add(run, plan.Failed, s.causeOf(s.diagnose(ctx, run)))
			}
		}
	}
	return nil
}

// scanStuck finds the open runs whose own tasks fail, or that have a stuck child.
func (s *Service) scanStuck(ctx context.Context, found strandedRuns) error {
	suspects, err := s.listAll(ctx, isOpenRun+" AND ("+isChild+" OR "+attrReportedProblems.GetName()+" IS NOT NULL)")
	if _, olderServer := errors.AsType[*serviceerror.InvalidArgument](err); olderServer {
		suspects, err = s.listAll(ctx, isOpenRun+" AND "+isChild)
	}
	if err != nil {
		return err
	}

	causes := map[string][]string{} // by the event's id
	polled := pollerCache{}
	for _, run := range suspects {
		if s.isOurs(run) && hasFailingTasks(run) {
			id := run.GetExecution().GetWorkflowId()
			causes[id] = append(causes[id], s.causeOf(s.diagnose(ctx, run)))
			continue
		}
		stuck, err := s.diagnoseChild(ctx, run, polled)
		if err != nil {
			return err
		}
		if stuck.label != "" {
			id := plan.EventWorkflowID(run.GetParentExecution().GetWorkflowId())
			causes[id] = append(causes[id], s.causeOf(stuck))
		}
	}

	// This leaves out the children of other task queues' events, and of events that have ended.
	runsByID, err := s.listRunsOf(ctx, slices.Collect(maps.Keys(causes)))
	for id, runs := range runsByID {
		if isOpen(runs[0]) {
			found.add(runs[0], plan.Retrying, joinCauses(causes[id]))
		}
	}
	return err
}

// joinCauses lists causes in a fixed order.
func joinCauses(causes []string) string {
	return text.Key(strings.Join(slices.Sorted(slices.Values(causes)), plan.CauseSeparator))
}

// listRunsOf returns the runs of each of these events, newest first.
func (s *Service) listRunsOf(ctx context.Context, ids []string) (map[string][]*workflowpb.WorkflowExecutionInfo, error) {
	runsByID := map[string][]*workflowpb.WorkflowExecutionInfo{}
	for some := range slices.Chunk(distinct(ids), idsPerQuery) {
		runs, err := s.listAll(ctx, s.visibilityQuery(visibility.OneOf("WorkflowId", some)))
		if err != nil {
			return nil, err
		}
		slices.SortFunc(runs, func(a, b *workflowpb.WorkflowExecutionInfo) int {
			return b.GetStartTime().AsTime().Compare(a.GetStartTime().AsTime())
		})
		for _, run := range runs {
			id := run.GetExecution().GetWorkflowId()
			runsByID[id] = append(runsByID[id], run)
		}
	}
	return runsByID, nil
}

// listAll returns every workflow of the namespace that a query selects, once each.
func (s *Service) listAll(ctx context.Context, query string) ([]*workflowpb.WorkflowExecutionInfo, error) {
	runs := map[string]*workflowpb.WorkflowExecutionInfo{}
	for run, err := range visibility.List(ctx, s.Starter.Client, query, MaxPage) {
		if err != nil {
			return nil, err
		}
		runs[run.GetExecution().GetRunId()] = run
	}
	return slices.Collect(maps.Values(runs)), nil
}
