package ops

import (
	"context"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/ops/monitor"
)

// Overview shows whether events are arriving, and whether they are being handled.
type Overview struct {
	// Series holds this process's counts over time. It has none from before CountingSince.
	Series []monitor.Point `json:"series"`
	// CountingSince is when this process started.
	CountingSince time.Time `json:"counting_since"`
	// Failed counts the events that have failed and are waiting for an operator.
	Failed int64 `json:"failed"`
	// Retrying counts the events that have a step that is being retried.
	Retrying int64 `json:"retrying"`
	// Backlog is the work that is due and has not started, in this process's spool
	// and in Temporal's queues. It leaves out the queues of paused destinations.
	Backlog      Queue               `json:"backlog"`
	Destinations []DestinationHealth `json:"destinations"`
	// Classes lists the largest backlogs in this process's spool, by class and tenant.
	Classes []spool.Backlog `json:"classes,omitempty"`
	// Flow counts what waits for each handler that has `order`, `debounce`, `batch` or `threshold`.
	Flow []HandlerFlow `json:"flow,omitempty"`
	// FlowError is set if the store did not give those counts.
	FlowError string `json:"flow_error,omitempty"`
	// Error is set if a call to Temporal failed. The figures that come from Temporal are then incomplete.
	Error string `json:"error,omitempty"`
}

// maxClassesShown limits [Overview.Classes].
const maxClassesShown = 20

// Queue describes work that is waiting to start. The figures that come from Temporal are approximate.
type Queue struct {
	Depth     int64   `json:"depth"`
	OldestAge float64 `json:"oldest_age_seconds"`
}

// add includes another queue's work in q.
func (q *Queue) add(other Queue) {
	q.Depth += other.Depth
	q.OldestAge = max(q.OldestAge, other.OldestAge)
}

// Overview returns the counts for the given span, which ends now, and the
// current backlog. If Temporal is unavailable, it returns what this process
// knows by itself and sets the result's Error.
func (s *Service) Overview(ctx context.Context, span time.Duration) Overview {
	overview := Overview{
		Series:        s.Monitor.Series(span),
		CountingSince: s.Monitor.Since,
	}

	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes errgroup.Group
	probes.Go(func() (err error) {
		overview.Failed, overview.Retrying, err = s.countFailing(probeCtx)
		return err
	})
	probes.Go(func() (err error) {
		overview.Backlog, err = s.describeQueue(probeCtx, s.Starter.TaskQueue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
		return err
	})
	probes.Go(func() (err error) {
		overview.Destinations, err = s.destinationsHealth(probeCtx)
		return err
	})
	if s.Store != nil {
		flows, err := s.handlerFlows(probeCtx)
		overview.Flow = flows
		overview.FlowError = errorText(err)
	}
	overview.Error = errorText(probes.Wait())

	for _, destination := range overview.Destinations {
		if destination.PausedSince.IsZero() {
			overview.Backlog.add(destination.Queue)
		}
	}
	if s.Spool != nil {
		overview.Classes, _ = truncate(s.Spool.Backlogs(func(*spool.Backlog) {}), maxClassesShown)
		stats := s.Spool.Stats()
		overview.Backlog.add(Queue{Depth: stats.Depth, OldestAge: stats.OldestAge})
	}
	return overview
}

// describeQueue returns the backlog of one of Temporal's task queues.
func (s *Service) describeQueue(ctx context.Context, name string, kind enumspb.TaskQueueType) (Queue, error) {
	described, err := s.Starter.Client.WorkflowService().DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
		Namespace:     s.Namespace,
		TaskQueue:     &taskqueue.TaskQueue{Name: name},
		TaskQueueType: kind,
		ReportStats:   true,
	})
	if err != nil {
		return Queue{}, err
	}
	stats := described.GetStats()
	depth := stats.GetApproximateBacklogCount()
	if depth <= 0 {
		return Queue{}, nil
	}
	age := stats.GetApproximateBacklogAge().AsDuration().Round(time.Millisecond)
	return Queue{Depth: depth, OldestAge: age.Seconds()}, nil
}
