package cluster

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/perch/perch/internal/encryption"
)

// MaxAlwaysPolled is how many destinations a worker polls even while they have no work.
const MaxAlwaysPolled = 32

// AlwaysPolled returns those of a config's destinations whose queues are polled even while
// they have no work. The others have a [Reminder] while they have work.
func AlwaysPolled(destinations iter.Seq[string]) map[string]bool {
	names := slices.Sorted(destinations)
	chosen := map[string]bool{}
	for _, name := range names[:min(len(names), MaxAlwaysPolled)] {
		chosen[name] = true
	}
	return chosen
}

// DestinationOf is the inverse of [DestinationQueue]. It reports false for any other queue.
func DestinationOf(taskQueue, queue string) (destination string, ok bool) {
	destination, ok = strings.CutPrefix(queue, taskQueue+"/")
	return destination, ok && destination != "" && !strings.Contains(destination, "/")
}

// HasBacklog reports whether any step is waiting in a destination's queue. The answer may be a few seconds old.
func HasBacklog(ctx context.Context, c client.Client, queue string) (bool, error) {
	// No other method of the client returns a queue's backlog.
	description, err := c.DescribeTaskQueueEnhanced(ctx, client.DescribeTaskQueueEnhancedOptions{
		TaskQueue:      queue,
		TaskQueueTypes: []client.TaskQueueType{client.TaskQueueTypeActivity},
		ReportStats:    true,
	})
	for _, version := range description.VersionsInfo { //nolint:staticcheck // its replacement has no backlog figures
		// After a crash of the server the count can be too low, but the age is still right.
		stats := version.TypesInfo[client.TaskQueueTypeActivity].Stats
		if stats != nil && (stats.ApproximateBacklogCount > 0 || stats.ApproximateBacklogAge > 0) {
			return true, nil
		}
	}
	return false, err
}

// PendingStep is a step that is in a destination's queue, is running, or is between two of Temporal's retries.
type PendingStep struct {
	Destination string
	// RetryAt is when the step returns to the queue. It is zero unless the step is between two retries.
	RetryAt time.Time
}

// PendingSteps returns the pending steps of one workflow. A workflow that does not exist has none.
func PendingSteps(ctx context.Context, c client.Client, taskQueue, workflowID string) ([]PendingStep, error) {
	description, err := c.DescribeWorkflowExecution(encryption.WithoutEncryption(ctx), workflowID, "")
	if description.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return nil, ignoreNotFound(err)
	}
	var steps []PendingStep
	for _, pending := range description.GetPendingActivities() {
		destination, ok := DestinationOf(taskQueue, pending.GetActivityOptions().GetTaskQueue().GetName())
		if !ok {
			continue
		}
		step := PendingStep{Destination: destination}
		if at := pending.GetNextAttemptScheduleTime(); at != nil {
			step.RetryAt = at.AsTime()
		}
		steps = append(steps, step)
	}
	return steps, nil
}
