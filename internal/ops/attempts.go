package ops

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/attemptlog"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
)

// MaxAttemptsPage is the largest page size of a listing of attempts.
const MaxAttemptsPage = 200

var errNoAttemptLog = conflictf("this Perch keeps no attempts; start it with --store")

// Attempts is one page of an event's attempts, newest first.
type Attempts struct {
	Attempts []attemptlog.Attempt `json:"attempts"`
	// Next is the cursor of the next page. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// EventAttempts returns one page of the attempts at an event's steps. The step is "handler/step", or empty for all.
func (s *Service) EventAttempts(ctx context.Context, id, step string, limit int, cursor string) (Attempts, error) {
	if s.Store == nil {
		return Attempts{}, errNoAttemptLog
	}
	query := store.AttemptQuery{WorkflowID: id, Step: step, Limit: limit + 1}
	if err := cmp.Or(checkLimit(limit, MaxAttemptsPage), decodeCursor(cursor, &query.Before)); err != nil {
		return Attempts{}, err
	}
	if text.Clean(id+step, maxIDLength) != id+step {
		return Attempts{}, notFoundf("there is no event %s with that step", id)
	}
	found, err := s.log().Attempts(ctx, query)
	if err != nil {
		return Attempts{}, err
	}
	if len(found) == 0 {
		_, err := s.EventRequest(ctx, id) // This fails if there is no such event.
		return Attempts{Attempts: []attemptlog.Attempt{}}, err
	}

	var page Attempts
	var more bool
	if page.Attempts, more = truncate(found, limit); more {
		page.Next = encodeCursor(store.PositionOf(page.Attempts[limit-1]))
	}
	readEventBody := sync.OnceValues(func() (attemptlog.Content, error) {
		ev, err := s.loggedEvent(ctx, id)
		return attemptlog.NewContent(ev.Body, s.Node.Config().RedactString), err
	})
	for i, attempt := range page.Attempts {
		if attempt.Request == nil {
			continue
		}
		if attempt.Request.IsEventBody {
			if attempt.Request.Content, err = readEventBody(); err != nil {
				return Attempts{}, err
			}
		}
		page.Attempts[i].Curl = attempt.Request.Curl()
	}
	return page, nil
}

// inlineQueryTimeout is long enough for a slow attempt to reach the log.
const inlineQueryTimeout = time.Second

// mayBeInline reports whether a worker may be making an inline attempt, during which a workflow answers no query.
func mayBeInline(described *workflowservice.DescribeWorkflowExecutionResponse) bool {
	task := described.GetPendingWorkflowTask()
	return task.GetState() == enumspb.PENDING_WORKFLOW_TASK_STATE_STARTED && task.GetAttempt() == 1
}

// readInlineReport builds the report of an event from the log, if its latest attempt is
// still running. It is for an event with one handler.
func (s *Service) readInlineReport(ctx context.Context, detail *Detail) (ok bool) {
	if s.Store == nil {
		return false
	}
	attempts, _ := s.log().Attempts(ctx, store.AttemptQuery{WorkflowID: detail.ID, Limit: MaxAttemptsPage})
	if len(attempts) == 0 || !attempts[0].Unfinished {
		return false
	}
	running := attempts[0]
	configured := s.Node.Config().Handler(running.Handler)
	if configured == nil {
		return false
	}
	place := slices.IndexFunc(configured.Steps, func(step plan.Step) bool { return step.ID == running.Step })
	if place < 0 || time.Since(running.At) > configured.Steps[place].Timeout.Std() {
		return false
	}

	handler := plan.HandlerReport{Name: running.Handler, State: plan.Running}
	for i, step := range configured.Steps {
		report := plan.StepReport{ID: step.ID, Kind: step.Kind(), State: plan.Pending}
		latest := slices.IndexFunc(attempts, func(a attemptlog.Attempt) bool { return a.Step == step.ID })
		switch {
		case i > place:
		case latest < 0:
			continue // The log does not say whether it ran or was skipped.
		case i == place:
			report.State = plan.Running
			report.Attempts = running.Number
			report.StartedAt = running.At
		default:
			report.State = plan.Done
			report.Attempts = attempts[latest].Number
			report.StartedAt = attempts[latest].At
			report.EndedAt = report.StartedAt.Add(time.Duration(attempts[latest].TookMS) * time.Millisecond)
		}
		handler.Steps = append(handler.Steps, report)
	}
	detail.Handlers = []plan.HandlerReport{handler}
	return true
}
