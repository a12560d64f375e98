package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/internal/plan"
)

// recordRetryPeriod covers the longest time between two attempts to record an event.
const recordRetryPeriod = 2 * time.Minute

// recordingFailedRecently reports whether some event may still be waiting for another attempt to record it.
func (a *Activities) recordingFailedRecently() bool {
	return time.Since(time.Unix(a.recordingFailedAt.Load(), 0)) < recordRetryPeriod
}

func (a *Activities) signalWait(ctx context.Context, workflowID string, signal plan.WakeSignal) (running bool, err error) {
	return a.dependencies(ctx).Wake(ctx, workflowID, signal)
}

// wakeLater is the activity for [plan.Plan.WakeLater].
func (a *Activities) wakeLater(ctx context.Context, request plan.WakeRequest, body converter.RawValue) error {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	if a.opts.Store == nil {
		return a.internalError(ctx, request.Event, errNoStore)
	}
	release, err := a.loadEvent(ctx, &request.Event, body)
	defer release()
	if err == nil {
		err = a.waker.WakeAll(ctx, request)
	}
	return a.internalError(ctx, request.Event, err)
}
