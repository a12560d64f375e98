package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/visibility"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/scheme"
)

// An event is logged when it is planned. The backfill adds the others: those that an older Perch
// handled, those that ended before they had a plan, and those that were planned while the store was down.

const (
	backfillPageSize = 500
	// indexDelay is the time that Temporal is given to list a workflow. Each pass repeats this much of the one before.
	indexDelay = time.Minute
)

// backfillNote is added to an answer from the log until the first pass has ended.
const backfillNote = "events that an older Perch received are still being added, so some may be missing"

// Backfill checks the next page of Temporal's workflows against the log, and adds the events that are missing.
// It reports whether that ended a pass. The progress is kept in the store, and shared by all nodes.
func (s *Service) Backfill(ctx context.Context) (passEnded bool, err error) {
	before, err := s.log().Backfill(ctx)
	if err != nil {
		return false, err
	}
	progress := before
	now := time.Now().UTC()
	progress.BeganAt = cmp.Or(progress.BeganAt, now)
	progress.PassUntil = cmp.Or(progress.PassUntil, now.Add(-indexDelay))
	if progress.PassUntil.Before(progress.CompleteUntil) {
		progress.PassUntil = progress.CompleteUntil
	}
	page, err := s.Starter.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		Query:         s.visibilityQuery(s.mayBeUnlogged(progress)),
		PageSize:      backfillPageSize,
		NextPageToken: progress.PageToken,
	})
	if _, isRefused := errors.AsType[*serviceerror.InvalidArgument](err); isRefused && progress.PageToken != nil {
		// The token may be from another version of Temporal, so the pass starts again.
		progress.PageToken = nil
		return false, s.log().SaveBackfill(ctx, before, progress)
	}
	if err != nil {
		return false, err
	}
	err = s.eachUnlogged(ctx, page.GetExecutions(), func(id string, added store.NewEvent) error {
		if plan.ReplayOf(id) != "" || time.Since(added.Event.ReceivedAt) > s.Retention {
			return nil
		}
		if err := s.log().Add(ctx, added); !store.IsRefusal(err) {
			return err
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	progress.PageToken = page.GetNextPageToken()
	if passEnded = len(progress.PageToken) == 0; passEnded {
		progress = store.Backfill{BeganAt: progress.BeganAt, CompleteUntil: progress.PassUntil}
	}
	return passEnded, s.log().SaveBackfill(ctx, before, progress)
}

// mayBeUnlogged returns the condition that selects the workflows which the backfill has not checked.
func (s *Service) mayBeUnlogged(progress store.Backfill) string {
	condition := "StartTime > " + quoteTime(cmp.Or(progress.CompleteUntil, time.Unix(0, 0)))
	if s.Embedded && !s.ExternalStore && !progress.BeganAt.IsZero() {
		// No older Perch can share these files, so an event that has completed since then was logged.
		condition += " AND (StartTime <= " + quoteTime(progress.BeganAt) + " OR ExecutionStatus != 'Completed')"
	}
	return condition
}

func quoteTime(at time.Time) string { return visibility.Quote(at.UTC().Format(time.RFC3339Nano)) }

// eachUnlogged visits the event of each run that the log does not have. A replay counts as logged if its original is.
func (s *Service) eachUnlogged(
	ctx context.Context, runs []*workflowpb.WorkflowExecutionInfo, visit func(workflowID string, added store.NewEvent) error,
) error {
	// workflowOf holds a workflow from which each event can be read, by the event's id.
	workflowOf := map[string]string{}
	var eventIDs []string
	for _, run := range runs {
		id := run.GetExecution().GetWorkflowId()
		if plan.IsGroupID(id) {
			continue
		}
		eventID := originalOf(id)
		if workflowOf[eventID] == "" {
			eventIDs = append(eventIDs, eventID)
		}
		if workflowOf[eventID] != eventID {
			workflowOf[eventID] = id
		}
	}
	missing, err := s.log().Missing(ctx, eventIDs)
	if err != nil {
		return err
	}
	for _, eventID := range missing {
		added, err := s.readForLog(ctx, workflowOf[eventID])
		if err == nil {
			err = visit(workflowOf[eventID], added)
		}
		if err != nil && !isUnreadable(err) {
			return err
		}
	}
	return nil
}

// isUnreadable reports whether an event is gone or can never be read, so that a scan must go on without it.
func isUnreadable(err error) bool {
	return isNotFound(err) || encryption.IsMissingKey(err) || errors.Is(err, store.ErrNoBody) || errors.Is(err, cluster.ErrNoEvent)
}

// originalOf returns the id of the event to which a replay or a part of a loop belongs. It returns an event's own id as it is.
func originalOf(workflowID string) string {
	id := plan.EventWorkflowID(workflowID)
	return cmp.Or(plan.ReplayOf(id), id)
}

// readForLog reads an event from its workflow's history. If its body has been lost with an earlier store, it has none.
func (s *Service) readForLog(ctx context.Context, workflowID string) (added store.NewEvent, err error) {
	readStoredBody := func(ctx context.Context, workflowID, digest string) ([]byte, error) {
		body, err := s.Store.Body(ctx, workflowID, digest)
		if errors.Is(err, store.ErrNoBody) {
			return nil, nil
		}
		added.BodyDigest = digest
		return body, err
	}
	ev, err := cluster.ReadEvent(ctx, s.Starter.Client, s.DataConverter, workflowID, readStoredBody)
	if err == nil {
		added.Event, added.Change = s.track(ev)
	}
	return added, err
}

// track returns an event as planning would record it with the current config.
func (s *Service) track(ev event.Event) (event.Event, scheme.Change) {
	if source := s.Node.Config().Sources[ev.Source]; source != nil {
		if tracked, change, err := source.Track(ev); err == nil {
			return tracked, change
		}
	}
	return ev, scheme.Change{}
}

// noteIfBackfilling returns [backfillNote] or "".
func (s *Service) noteIfBackfilling(ctx context.Context) string {
	if progress, err := s.log().Backfill(ctx); err == nil && progress.CompleteUntil.IsZero() {
		return backfillNote
	}
	return ""
}
