package ops

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

const (
	// queryTimeout is how long to wait for a worker to return a workflow's report.
	queryTimeout = 5 * time.Second
	// maxIDLength is Temporal's limit on the length of a workflow id.
	maxIDLength = 1000
	// maxQueryErrorLength limits how much of a failed query's error a note quotes.
	maxQueryErrorLength = 200
)

// Detail describes one event, with its handlers and their steps.
type Detail struct {
	Event
	plan.Report
	// Turns lists the event's places in queues, and Groups says which groups it has joined.
	Turns  []Turn       `json:"turns,omitempty"`
	Groups []Membership `json:"groups,omitempty"`
	// Key and Members are those of a group. Each member has the state that it has in the group.
	Key     string  `json:"key,omitempty"`
	Members []Event `json:"members,omitempty"`
	// Note says why the event is delayed, or why its handlers are not shown.
	Note string `json:"note,omitempty"`
	// URL is the address of the workflow's page in the Temporal UI. It is absent if there is no UI.
	URL string `json:"url,omitempty"`

	// queues lists the task queues in which the event's steps are waiting.
	queues []string
}

// EventDetail describes the event with the given id, whether it is in Temporal, in the
// spool, or only in the log. If no worker responds, the result has a note and no handlers.
func (s *Service) EventDetail(ctx context.Context, id string) (Detail, error) {
	spooled, err := s.findSpooled(ctx, id)
	if err != nil {
		return Detail{}, err
	}
	if spooled != nil {
		return spooledDetail(*spooled), nil
	}

	described, err := s.describe(ctx, id)
	if err != nil {
		row, err := s.orLogged(ctx, id, err)
		if err != nil {
			return Detail{}, err
		}
		return s.loggedDetail(ctx, row)
	}
	run := described.GetWorkflowExecutionInfo()
	detail := Detail{Event: summarize(run), Report: plan.Report{Handlers: []plan.HandlerReport{}}}
	if s.UI != "" {
		detail.URL = fmt.Sprintf("%s/namespaces/%s/workflows/%s/%s",
			s.UI, s.Namespace, url.PathEscape(detail.ID), run.GetExecution().GetRunId())
	}
	if row := s.bulkOriginal(ctx, detail.Event); row != nil {
		original, err := s.loggedDetail(ctx, *row)
		original.Note += "; a repeat got a workflow, which ran no handler"
		return original, err
	}
	if reporting := s.runWithReport(ctx, run); reporting != nil {
		s.addReport(ctx, &detail, described, reporting)
	}
	for _, activity := range described.GetPendingActivities() {
		detail.addPendingAttempts(activity)
	}
	if isOpen(run) {
		detail.noteQueues(described)
		s.addLoopProgress(ctx, &detail)
		s.addPauses(ctx, &detail)
	}
	s.addDiagnosis(ctx, &detail, described)
	s.addFlow(ctx, &detail)
	for i := range detail.Handlers {
		detail.Handlers[i].Members = nil // Its numbers mean nothing outside the store.
	}
	return detail, nil
}

// addReport adds the handlers that a run reports, or else a note that says why they cannot be shown.
func (s *Service) addReport(
	ctx context.Context, detail *Detail, described *workflowservice.DescribeWorkflowExecutionResponse, run *workflowpb.WorkflowExecutionInfo,
) {
	// An event with one handler has no activity beside an inline attempt. One with several answers between its short tasks.
	hasOneHandler := len(visibility.Attribute[[]string](run.GetSearchAttributes(), plan.AttrHandlers)) <= 1
	if mayBeInline(described) && hasOneHandler && len(described.GetPendingActivities()) == 0 {
		brief, cancel := context.WithTimeout(ctx, inlineQueryTimeout)
		defer cancel()
		if s.readInlineReport(ctx, detail) || s.readReport(brief, run, &detail.Report) == nil || s.readInlineReport(ctx, detail) {
			return
		}
	}
	switch err := s.readReport(ctx, run, &detail.Report); {
	case err == nil:
	case mayBeInline(described):
		detail.Note = "a worker is running a step of this event; the handlers are shown once that step's call has ended"
	default:
		detail.Note = "no worker responded, so the handlers are not shown: " + text.Clean(err.Error(), maxQueryErrorLength)
	}
}

// noteQueues notes the task queues of the steps that no worker has taken yet.
func (d *Detail) noteQueues(described *workflowservice.DescribeWorkflowExecutionResponse) {
	for _, activity := range described.GetPendingActivities() {
		queue := activity.GetActivityOptions().GetTaskQueue().GetName()
		if activity.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED && !slices.Contains(d.queues, queue) {
			d.queues = append(d.queues, queue)
		}
	}
}

// addPauses says which destinations the event is waiting for, if they are paused or down. It leaves out those that it cannot check.
func (s *Service) addPauses(ctx context.Context, detail *Detail) {
	var paused, down []string
	queues, _ := truncate(detail.queues, maxQueuesAtOnce)
	for _, queue := range queues {
		name, isDestination := cluster.DestinationOf(s.Starter.TaskQueue, queue)
		if !isDestination || s.Node.Config().Destinations[name] == nil {
			continue
		}
		if pauses, _ := cluster.ReadPauses(ctx, s.Starter.Client, queue); !pauses.PausedSince().IsZero() {
			paused = append(paused, name)
		} else if s.Breakers.IsOpen(name) {
			down = append(down, name)
		}
	}
	switch {
	case detail.Note != "":
	case len(paused) > 0:
		detail.Note = "waiting for a destination that is paused: " + strings.Join(paused, ", ")
	case len(down) > 0:
		detail.Note = "waiting for a destination that is down: " + strings.Join(down, ", ")
	}
}

// readReport reads the state of a workflow's handlers into report. A completed
// workflow has the report as its result. Any other is queried, which needs a worker.
func (s *Service) readReport(ctx context.Context, run *workflowpb.WorkflowExecutionInfo, report *plan.Report) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()

	id := run.GetExecution().GetWorkflowId()
	if stateOf(run) == plan.Done {
		return s.Starter.Client.GetWorkflow(ctx, id, "").Get(ctx, report)
	}
	value, err := s.Starter.Client.QueryWorkflow(ctx, id, run.GetExecution().GetRunId(), plan.QueryReport)
	if err != nil {
		return err
	}
	return value.Get(report)
}

// addPendingAttempts adds the attempts of an activity that Temporal is retrying.
// The workflow's own report lacks them, because a workflow learns about an
// activity's attempts only when the last one ends.
func (d *Detail) addPendingAttempts(activity *workflowpb.PendingActivityInfo) {
	d.addPendingAttemptsTo(activity, d.steps())
}

// addPendingAttemptsTo looks for the activity's step among the given ones.
func (d *Detail) addPendingAttemptsTo(activity *workflowpb.PendingActivityInfo, steps iter.Seq2[string, *plan.StepReport]) {
	failure := activity.GetLastFailure()
	if failure == nil {
		return
	}
	message := text.Clean(failure.GetMessage(), maxErrorLength)
	var step *plan.StepReport
	for _, candidate := range steps {
		if candidate.ActivityID == activity.GetActivityId() {
			step = candidate
		}
	}
	if step == nil {
		// The activity is not a step. For example, it records the event in the store.
		d.Note = "delayed: " + message
		return
	}

	step.State = plan.Retrying
	step.LastError = message
	step.Attempts += int(activity.GetAttempt())
	if activity.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED {
		step.Attempts-- // Temporal's number includes the next attempt, which has not started.
	}
	if next := activity.GetNextAttemptScheduleTime(); next != nil {
		step.Until = next.AsTime()
	}
}

// steps yields each step of each handler, with its title, which is "handler/step".
func (d *Detail) steps() iter.Seq2[string, *plan.StepReport] {
	return func(yield func(string, *plan.StepReport) bool) {
		for _, handler := range d.Handlers {
			for _, steps := range [][]plan.StepReport{handler.Steps, handler.OnFailure} {
				for i := range steps {
					if !yield(handler.Name+"/"+steps[i].ID, &steps[i]) {
						return
					}
				}
			}
		}
	}
}
