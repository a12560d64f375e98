package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/plan"
)

const (
	// maxGroups is the largest number of groups that [Service.Failures] returns.
	maxGroups = 30
	// maxStrandedGroups is how many of those may be for stranded events.
	maxStrandedGroups = maxGroups / 2
	// failureSampleSize is the number of events that are listed at a time to discover causes.
	failureSampleSize = 100
)

// Failures describes the unfinished events that have failed or are retrying.
type Failures struct {
	// Groups lists the failed groups before the retrying ones, and within each state the largest first.
	Groups []Group `json:"groups"`
	// Others counts the events that are in no group because there are too many different causes.
	Others int64 `json:"others"`
	// DeadLettered counts the events in this process's spool that Temporal refused.
	DeadLettered int64 `json:"set_aside"`
	// Outages lists the destinations whose circuit breakers are open in this process.
	Outages []Outage `json:"outages,omitempty"`
	// BlockedKeys lists the first of the keys that a failed event holds, oldest failure first.
	BlockedKeys []KeyQueue `json:"blocked_keys,omitempty"`
}

// Outage describes a destination that is down.
type Outage struct {
	breaker.Outage
	// Queued is about how many steps are waiting for it. Those that have made no attempt are in no [Group].
	Queued int64 `json:"queued"`
}

func (s *Service) outages(ctx context.Context) (outages []Outage) {
	for _, outage := range s.Breakers.Outages() {
		name := cluster.DestinationQueue(s.Starter.TaskQueue, outage.Destination)
		queue, _ := s.describeQueue(ctx, name, enumspb.TASK_QUEUE_TYPE_ACTIVITY) // The outage is worth showing without its count.
		outages = append(outages, Outage{Outage: outage, Queued: queue.Depth})
	}
	return outages
}

// Group describes the events that have the same state and the same cause.
type Group struct {
	// State is "failed" or "retrying".
	State plan.State `json:"state"`
	// Cause is "handler/step: what went wrong" for each handler, separated by "; ".
	// Pass it as the cause filter to list the group's events.
	Cause string `json:"cause"`
	Count int64  `json:"count"`
	// Latest is the event of the group that started last.
	Latest Event `json:"latest"`
}

// Handlers returns the names of the handlers that the group's cause mentions.
func (g Group) Handlers() []string { return plan.HandlersOf(g.Cause) }

// Failures groups the failed and retrying events by state and cause.
//
// Temporal cannot group by a search attribute, and there may be too many events
// to list. So Failures lists a small sample, counts the events of each cause in
// that sample, and repeats with the events whose causes it has not seen yet.
func (s *Service) Failures(ctx context.Context) (Failures, error) {
	failures := Failures{Groups: []Group{}, Outages: s.outages(ctx)}
	if s.Spool != nil {
		failures.DeadLettered = s.Spool.Stats().DeadLettered
	}
	stranded, err := s.findStranded(ctx)
	if err != nil {
		return Failures{}, err
	}
	failures.addStranded(stranded)
	ungrouped, err := s.countWhere(ctx, hasFailure)
	if err != nil {
		return Failures{}, err
	}

	// These conditions select the events that are in no group yet. Each new group adds one.
	conditions := []string{hasFailure}
	for ungrouped > 0 && len(failures.Groups) < maxGroups {
		sample, err := s.Starter.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
			Query:    s.visibilityQuery(conditions...),
			PageSize: failureSampleSize,
		})
		if err != nil {
			return Failures{}, err
		}
		foundGroup := false
		for _, run := range sample.GetExecutions() {
			exclusion := "PerchTrouble != " + visibility.Quote(failureSummary(run))
			if len(failures.Groups) == maxGroups || slices.Contains(conditions, exclusion) {
				continue
			}
			group, err := s.groupOf(ctx, run)
			if err != nil {
				return Failures{}, err
			}
			foundGroup = true
			failures.Groups = append(failures.Groups, group)
			conditions = append(conditions, exclusion)
			ungrouped = max(ungrouped-group.Count, 0)
		}
		if !foundGroup {
			ungrouped = 0 // The remaining events have finished since they were counted.
		}
	}

	failures.Others += ungrouped
	failures.BlockedKeys = s.blockedKeys(ctx, failures.Groups)
	slices.SortFunc(failures.Groups, func(a, b Group) int {
		return cmp.Or(
			cmp.Compare(a.State, b.State), // "failed" sorts before "retrying"
			cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Cause, b.Cause),
		)
	})
	return failures, nil
}

// blockedKeys returns none if the store is down. The failures are still listed, and the store is reported elsewhere.
func (s *Service) blockedKeys(ctx context.Context, groups []Group) []KeyQueue {
	if s.Store == nil || !slices.ContainsFunc(groups, func(group Group) bool { return group.State == plan.Failed }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	blocked, _ := describeQueues(s.flow().BlockedQueues(ctx, "", maxGroups))
	return blocked
}

// addStranded adds a group for each cause that stranded events have.
func (f *Failures) addStranded(stranded strandedRuns) {
	for _, runID := range stranded.runIDs(func(strandedRun) bool { return true }) {
		run := stranded.runs[runID]
		i := slices.IndexFunc(f.Groups, func(group Group) bool { return group.Cause == run.Cause })
		switch {
		case i >= 0:
			f.Groups[i].Count++
		case len(f.Groups) < maxStrandedGroups:
			f.Groups = append(f.Groups, Group{State: run.state, Cause: run.Cause, Count: 1, Latest: run.Event})
		default:
			f.Others++
		}
	}
}

// countFailing counts the events that wait for an operator, and those that are being retried.
func (s *Service) countFailing(ctx context.Context) (failed, retrying int64, err error) {
	var stranded strandedRuns
	var queries errgroup.Group
	queries.Go(func() (err error) {
		failed, err = s.countWhere(ctx, isFailed)
		return err
	})
	queries.Go(func() (err error) {
		retrying, err = s.countWhere(ctx, isRetrying)
		return err
	})
	queries.Go(func() (err error) {
		stranded, err = s.findStranded(ctx)
		return err
	})
	err = queries.Wait()

	for _, run := range stranded.runs {
		switch {
		case run.reportsFailure:
			// One of the queries has counted it.
		case run.state == plan.Failed:
			failed++
		default:
			retrying++
		}
	}
	return failed, retrying, err
}

// groupOf returns the group of events that have the same failure summary as run.
func (s *Service) groupOf(ctx context.Context, run *workflowpb.WorkflowExecutionInfo) (Group, error) {
	summary := failureSummary(run)
	count, err := s.countWhere(ctx, hasFailure, "PerchTrouble = "+visibility.Quote(summary))
	if err != nil {
		return Group{}, err
	}
	state, cause, _ := strings.Cut(summary, " ")
	return Group{State: plan.State(state), Cause: cause, Count: count, Latest: summarize(run)}, nil
}

// failureSummary returns the run's PerchTrouble search attribute: "failed" or
// "retrying", a space, and the cause. It is empty if nothing is failing.
func failureSummary(run *workflowpb.WorkflowExecutionInfo) string {
	return visibility.Attribute[string](run.GetSearchAttributes(), plan.AttrFailureSummary)
}

// Refusals lists the requests that this process refused most recently, newest
// first. Only the latest few are kept for each source and reason.
type Refusals struct {
	Refusals []monitor.Refusal `json:"refusals"`
	// Groups counts all refusals by their source and reason.
	Groups []monitor.RefusalGroup `json:"groups"`
	// CountingSince is when this process started.
	CountingSince time.Time `json:"counting_since"`
}

// Refusals returns the requests that this process refused most recently.
func (s *Service) Refusals(context.Context) Refusals {
	return Refusals{Refusals: s.Monitor.Refusals(), Groups: s.Monitor.RefusalGroups(), CountingSince: s.Monitor.Since}
}
