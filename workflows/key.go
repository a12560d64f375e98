package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// keyMargin allows for clocks and slow requests at the edge of a key's memory.
const keyMargin = 10 * time.Minute

// keyState tracks a step's idempotency key at a destination, such as Bird, that
// forgets keys after a time and repeats a refusal until then.
type keyState struct {
	generation int
	// doubtfulSince is when the key was first used. It is zero if no attempt has been made.
	doubtfulSince time.Time
	// refused says that the key is known to have done nothing.
	refused bool
}

// checkKey refuses to use again a key that the destination has forgotten.
func (s *step) checkKey(ctx workflow.Context) error {
	if s.withinKeyMemory(ctx, time.Second, 0) > 0 {
		return nil
	}
	if order := s.handler.order; order != nil && order.Force {
		s.key.doubtfulSince = time.Time{}
		return nil
	}
	s.report.ForceAfter = s.keyForgottenAt()
	return &plan.Failure{Message: "an earlier attempt may have taken effect, and the destination no longer remembers its key; check there, then retry with --force"}
}

// withinKeyMemory shortens a window that opens after a pause, so that no attempt in it risks a double.
func (s *step) withinKeyMemory(ctx workflow.Context, window, pause time.Duration) time.Duration {
	if s.KeyMemory == 0 || s.key.doubtfulSince.IsZero() {
		return window
	}
	return min(window, s.keyForgottenAt().Sub(workflow.Now(ctx))-pause)
}

// noteAttempt takes the time at which a failed attempt was made or, if a crash hid that, scheduled.
func (s *step) noteAttempt(scheduled time.Time, failure *plan.Failure, isOnly bool) {
	if s.KeyMemory == 0 {
		return
	}
	if s.key.doubtfulSince.IsZero() {
		if s.key.doubtfulSince = failure.At; failure.At.Before(scheduled) {
			s.key.doubtfulSince = scheduled
		}
	}
	s.key.refused = failure.Effect == plan.EffectNone || failure.Effect == plan.EffectNoneThisTime && isOnly
}

// settleKey takes a new key only when the old one is known to have done nothing.
func (s *step) settleKey() {
	if s.key.refused {
		s.key = keyState{generation: s.key.generation + 1}
	} else if !s.key.doubtfulSince.IsZero() {
		s.report.ForceAfter = s.keyForgottenAt()
	}
}

func (s *step) keyForgottenAt() time.Time {
	return s.key.doubtfulSince.Add(s.KeyMemory.Std() - keyMargin).UTC()
}
