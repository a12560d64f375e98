package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
)

// roomForBodies bounds the bodies from the store that activities hold at once.
const roomForBodies = 64 << 20

// withBody gives an event its body, wherever that is. Call release when done with it, also after an error.
func (a *Activities) withBody(ctx context.Context, ev *event.Event, body converter.RawValue) (release func(), err error) {
	switch digest, size := plan.InStore(body); {
	case digest != "":
		if size = min(size, roomForBodies); a.room.Acquire(ctx, size) != nil {
			return func() {}, errors.New("too many large bodies are being handled")
		}
		ev.Body, err = a.opts.Store.Body(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, digest)
		return func() { a.room.Release(size) }, err
	case plan.IsInHistory(body):
		ev.Body, err = a.world(ctx).Body(ctx)
	default:
		ev.Body = body.Payload().GetData()
	}
	return func() {}, err
}
