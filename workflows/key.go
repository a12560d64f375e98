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
	// doubtfulSince is when the key was first used by an attempt that may have
	// taken effect. It is zero if there was none.
	doubtfulSince time.Time
}

// keyWindow is how long the step may keep trying without risking a double.
func (s *step) keyWindow(ctx workflow.Context) (time.Duration, error) {
	window := s.Retry.Within.Std()
	if s.KeyMemory == 0 || s.key.doubtfulSince.IsZero() {
		return window, nil
	}
	if left := s.keyForgottenAt().Sub(workflow.Now(ctx)); left > 0 {
		return min(window, left), nil
	}
	if order := s.handler.order; order != nil && order.Force {
		s.key.doubtfulSince = time.Time{}
		return window, nil
	}
	s.report.ForceAfter = s.keyForgottenAt()
	return 0, &plan.Failure{Message: "an earlier attempt may have taken effect, and the destination no longer remembers its key; check there, then retry with --force"}
}

// noteOutcome takes a new key only when the old one is known to have done nothing.
func (s *step) noteOutcome(began time.Time, failure *plan.Failure) {
	if s.KeyMemory == 0 {
		return
	}
	onlyAttempt := failure.Attempts == 1 && s.key.doubtfulSince.IsZero()
	if failure.Effect == plan.EffectNone || failure.Effect == plan.EffectNoneThisTime && onlyAttempt {
		s.key = keyState{generation: s.key.generation + 1}
		return
	}
	if s.key.doubtfulSince.IsZero() {
		s.key.doubtfulSince = began
	}
	s.report.ForceAfter = s.keyForgottenAt()
}

func (s *step) keyForgottenAt() time.Time {
	return s.key.doubtfulSince.Add(s.KeyMemory.Std() - keyMargin).UTC()
}
