package ops

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/plan"
)

// MaxPage is the largest page size of a listing.
const MaxPage = 1000

// Event summarizes one event, one replay of an event, or one group of events.
type Event struct {
	// ID is the workflow id.
	ID         string     `json:"id"`
	Source     string     `json:"source"`
	Type       string     `json:"type"`
	State      plan.State `json:"state"`
	ReceivedAt time.Time  `json:"received_at"`
	Resource   string     `json:"resource,omitempty"`
	// Cause says briefly why the event has failed or is retrying.
	Cause string `json:"cause,omitempty"`
	// ReplayOf is the id of the original event, if this is a replay.
	ReplayOf string `json:"replay_of,omitempty"`
	// ReplayedAt is when the replay started. ReceivedAt is that of the original event.
	ReplayedAt time.Time `json:"replayed_at,omitzero"`
	// IsGroup is true for the run of a group. Its source and type are those of its newest
	// member, and ReceivedAt is when it closed.
	IsGroup bool `json:"is_group,omitempty"`
	// Spooled is true if the event is on disk in the spool, and has no workflow yet.
	Spooled bool `json:"spooled,omitempty"`
	// Bulk is true if the event was recorded in bulk, and has no workflow.
	Bulk bool `json:"bulk,omitempty"`

	// closedAt is when its workflow closed, or zero.
	closedAt time.Time
}

// ListedAt is the time under which a listing shows the event: when it was received or, if it is a replay, started.
func (e Event) ListedAt() time.Time { return cmp.Or(e.ReplayedAt, e.ReceivedAt) }

// Page is one page of a listing of events.
type Page struct {
	Events []Event `json:"events"`
	// Next is the cursor of the next page. It is empty on the last page.
	Next string `json:"next,omitempty"`
	// Scan is set if the filter has a condition. A page may then be empty although another follows.
	Scan *Scan `json:"scan,omitempty"`
}

// Count is the number of events that match a filter.
type Count struct {
	Count int64 `json:"count"`
}

// ListEvents returns one page of the events that match the filter: unfinished
// events first, then the most recently finished. The cursor is empty for the
// first page, and is the previous page's Next after that.
//
// The first page starts with the spool's dead-lettered events, which do not
// count towards the limit. An event that finishes while the caller is paging
// may be listed twice, but is never missed.
func (s *Service) ListEvents(ctx context.Context, filter Filter, limit int, cursor string) (Page, error) {
	conditions, err := s.conditionsOf(ctx, filter)
	if err != nil {
		return Page{}, err
	}
	if err := checkLimit(limit, MaxPage); err != nil {
		return Page{}, err
	}
	if filter.Where != "" {
		return s.scanEvents(ctx, filter, conditions, limit, cursor)
	}
	return s.listAny(ctx, filter, conditions, limit, cursor)
}

// listAny returns one page of the events that match the filter apart from its condition, with or without a workflow.
func (s *Service) listAny(ctx context.Context, filter Filter, conditions []string, limit int, cursor string) (Page, error) {
	if _, hasBulk := s.bulkQuery(filter, time.Now()); hasBulk && cursor == "" || strings.HasPrefix(cursor, mergedCursorPrefix) {
		return s.listMerged(ctx, filter, conditions, limit, cursor)
	}
	return s.listPage(ctx, filter, conditions, limit, cursor)
}

// listPage returns one page of the events that meet the filter's conditions in Temporal.
func (s *Service) listPage(ctx context.Context, filter Filter, conditions []string, limit int, cursor string) (Page, error) {
	pageToken, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return Page{}, invalidf("the cursor is not valid; use the one from the previous page: %v", err)
	}

	page := Page{Events: []Event{}}
	if len(pageToken) == 0 {
		deadLetters, err := s.listDeadLetters(ctx, filter)
		if err != nil {
			return Page{}, err
		}
		page.Events = append(page.Events, deadLetters...)
	}
	listed, err := s.Starter.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		Query:         s.visibilityQuery(conditions...),
		PageSize:      int32(limit), //nolint:gosec // checkLimit has bounded it.
		NextPageToken: pageToken,
	})
	if err != nil {
		return Page{}, err
	}
	events, err := s.summarizeAll(ctx, listed.GetExecutions())
	if err != nil {
		return Page{}, err
	}
	page.Events = append(page.Events, events...)
	page.Next = base64.RawURLEncoding.EncodeToString(listed.GetNextPageToken())
	return page, nil
}

// CountEvents counts the events that match the filter, including the spool's dead-lettered events.
func (s *Service) CountEvents(ctx context.Context, filter Filter) (Count, error) {
	if filter.Where != "" {
		return Count{}, invalidf("a count takes no condition; list the events instead")
	}
	conditions, err := s.conditionsOf(ctx, filter)
	if err != nil {
		return Count{}, err
	}
	deadLetters, err := s.listDeadLetters(ctx, filter)
	if err != nil {
		return Count{}, err
	}
	inTemporal, err := s.countWhere(ctx, conditions...)
	if err != nil {
		return Count{}, err
	}
	replaced, err := s.countReplaced(ctx, conditions)
	if err != nil {
		return Count{}, err
	}
	var inBulk int64
	if q, mayMatch := s.bulkQuery(filter, time.Now()); mayMatch {
		inBulk, err = s.log().CountBulk(ctx, q)
	}
	return Count{Count: max(inTemporal-replaced, 0) + inBulk + int64(len(deadLetters))}, err
}

// conditionsOf translates a filter into Temporal's query language.
func (s *Service) conditionsOf(ctx context.Context, filter Filter) ([]string, error) {
	if err := filter.Validate(); err != nil {
		return nil, invalidf("%v", err)
	}
	if !filter.needsStranded() {
		return filter.conditions(time.Now(), strandedRuns{})
	}
	stranded, err := s.findStranded(ctx)
	if err != nil {
		return nil, err
	}
	return filter.conditions(time.Now(), stranded)
}

// summarizeAll returns the events of a listing. It leaves out the runs that have been
// replaced, and gives stranded events their causes.
func (s *Service) summarizeAll(ctx context.Context, runs []*workflowpb.WorkflowExecutionInfo) (events []Event, err error) {
	// An ordinary listing does not wait for a scan.
	stranded := s.stranded.peekRecent()
	if slices.ContainsFunc(runs, isStranded) {
		if stranded, err = s.findStranded(ctx); err != nil {
			return nil, err
		}
	}
	for _, run := range runs {
		runID := run.GetExecution().GetRunId()
		if stranded.replaced[runID] {
			continue
		}
		ev := summarize(run)
		if found, ok := stranded.runs[runID]; ok && found.State == ev.State && !found.reportsFailure {
			ev.Cause = found.Cause
		}
		events = append(events, ev)
	}
	return events, nil
}

// countReplaced counts the runs that meet the conditions, and that a listing leaves out.
func (s *Service) countReplaced(ctx context.Context, conditions []string) (total int64, err error) {
	stranded, err := s.findStranded(ctx)
	if err != nil {
		return 0, err
	}
	for runIDs := range slices.Chunk(slices.Collect(maps.Keys(stranded.replaced)), idsPerQuery) {
		count, err := s.countWhere(ctx, append([]string{visibility.OneOf("RunId", runIDs)}, conditions...)...)
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// countWhere counts the events in Temporal that meet all the conditions.
func (s *Service) countWhere(ctx context.Context, conditions ...string) (int64, error) {
	request := &workflowservice.CountWorkflowExecutionsRequest{Query: s.visibilityQuery(conditions...)}
	counted, err := s.Starter.Client.CountWorkflow(ctx, request)
	return counted.GetCount(), err
}

// listedTypes are the types of the workflows that count as events.
var listedTypes = []string{plan.WorkflowEvent, plan.WorkflowReplay, plan.WorkflowGroup}

// visibilityQuery returns a Temporal query for the events that meet all the
// conditions. It leaves out other workflows that share the namespace.
func (s *Service) visibilityQuery(conditions ...string) string {
	isOurEvent := visibility.OneOf("WorkflowType", listedTypes) + " AND TaskQueue = " + visibility.Quote(s.Starter.TaskQueue)
	return strings.Join(append([]string{isOurEvent}, conditions...), " AND ")
}

// isOurs is the test that [Service.visibilityQuery] makes. Another Perch may share
// the namespace, and its events are on another task queue.
func (s *Service) isOurs(run *workflowpb.WorkflowExecutionInfo) bool {
	return slices.Contains(listedTypes, run.GetType().GetName()) && run.GetTaskQueue() == s.Starter.TaskQueue
}

// summarize builds an [Event] from a workflow's search attributes.
func summarize(run *workflowpb.WorkflowExecutionInfo) Event {
	id := run.GetExecution().GetWorkflowId()
	attributes := run.GetSearchAttributes()
	_, cause, _ := strings.Cut(failureSummary(run), " ")
	summary := Event{
		ID:         id,
		Source:     visibility.Attribute[string](attributes, plan.AttrSource),
		Type:       visibility.Attribute[string](attributes, plan.AttrType),
		State:      stateOf(run),
		ReceivedAt: visibility.Attribute[time.Time](attributes, plan.AttrReceivedAt).UTC(),
		Resource:   visibility.Attribute[string](attributes, plan.AttrResource),
		Cause:      cause,
		ReplayOf:   plan.ReplayOf(id),
		IsGroup:    plan.IsGroupID(id),
	}
	if !isOpen(run) {
		summary.closedAt = run.GetCloseTime().AsTime()
	}
	if summary.ReplayOf != "" {
		summary.ReplayedAt = run.GetStartTime().AsTime()
	}
	return summary
}

// stateOf returns the state of a workflow's event. The workflow of a failed
// event stays open while it waits for an operator, so an open workflow reports
// its state in a search attribute.
func stateOf(run *workflowpb.WorkflowExecutionInfo) plan.State {
	if cluster.IsPlaceholder(run) {
		return plan.Canceled
	}
	switch run.GetStatus() {
	case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return visibility.Attribute[plan.State](run.GetSearchAttributes(), plan.AttrState)
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		return plan.Done
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED:
		return plan.Canceled
	default:
		return plan.Failed
	}
}
