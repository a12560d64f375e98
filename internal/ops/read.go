package ops

import (
	"cmp"
	"context"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
)

// ReadEvent returns the event with the given id as it was received, with the
// sender's exact bytes as its body. For a group, it returns the newest member.
func (s *Service) ReadEvent(ctx context.Context, id string) (event.Event, error) {
	return s.readEvent(ctx, id, s.Store.Body)
}

// readEvent calls readStoredBody only for a body that is too large for workflow history.
func (s *Service) readEvent(
	ctx context.Context, id string, readStoredBody func(ctx context.Context, workflowID, digest string) ([]byte, error),
) (event.Event, error) {
	spooled, err := s.findSpooled(ctx, id)
	if err != nil {
		return event.Event{}, err
	}
	if spooled != nil {
		return spooled.Event, spooled.Unreadable
	}
	// This check keeps the input of a workflow that is not an event from being read.
	if _, err := s.describe(ctx, id); err != nil {
		row, err := s.orLogged(ctx, id, err)
		if err != nil {
			return event.Event{}, err
		}
		return s.log().Open(ctx, row)
	}
	if plan.IsGroupID(id) {
		return s.newestMember(ctx, id)
	}
	return cluster.ReadEvent(ctx, s.Starter.Client, s.DataConverter, id, readStoredBody)
}

// describe returns Temporal's description of an event's workflow. A workflow
// that is not an event, a replay or a group of this task queue is reported as not found.
func (s *Service) describe(ctx context.Context, id string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	// No event has an id that is too long or not printable.
	if !isPossibleID(id) {
		return nil, notFoundf("there is no event %s", id)
	}
	described, err := s.Starter.Client.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return nil, err
	}
	if !s.isOurs(described.GetWorkflowExecutionInfo()) {
		return nil, notFoundf("there is no event %s", id)
	}
	return described, nil
}

// orLogged is called when asking Temporal about an id has failed. It returns the row of an event that is done and is only
// in the log: one that was recorded in bulk, or that a group keeps beyond the retention period. Otherwise it returns an
// error, which is usually the same one.
func (s *Service) orLogged(ctx context.Context, id string, describeErr error) (store.Logged, error) {
	if s.Store == nil || !isNotFound(describeErr) || !isPossibleID(id) {
		return store.Logged{}, describeErr
	}
	row, err := s.log().Event(ctx, id)
	if row == nil {
		return store.Logged{}, cmp.Or(err, describeErr)
	}
	if row.IsBulk {
		return *row, nil
	}
	memberships, err := s.membershipsOf(ctx, id)
	if len(memberships) == 0 {
		return store.Logged{}, cmp.Or(err, describeErr)
	}
	return *row, nil
}

// summary returns an event that has left the spool, whether or not it has a workflow.
func (s *Service) summary(ctx context.Context, id string) (Event, error) {
	described, err := s.describe(ctx, id)
	if err == nil {
		return summarize(described.GetWorkflowExecutionInfo()), nil
	}
	row, err := s.orLogged(ctx, id, err)
	ev := summarizeLogged(row)
	ev.State = plan.Done
	return ev, err
}

// loggedEvent is [Service.ReadEvent], but looks in the log first, which is faster.
func (s *Service) loggedEvent(ctx context.Context, id string) (event.Event, error) {
	if s.Store != nil {
		row, err := s.log().Event(ctx, originalOf(id))
		if err != nil {
			return event.Event{}, err
		}
		if row != nil {
			return s.log().Open(ctx, *row)
		}
	}
	return s.ReadEvent(ctx, id)
}

// isPossibleID reports whether an event could have this id. Temporal and the store are not asked about any other.
func isPossibleID(id string) bool { return text.Clean(id, maxIDLength) == id }
