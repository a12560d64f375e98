package activities

import (
	"context"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
)

// updateBreaker tells the breaker of the step's destination what an attempt has found out. The error may be nil.
func (at *attempt) updateBreaker(ctx context.Context, err error) {
	name := at.task.Step.Destination()
	if !at.hasCalled.Load() || ctx.Err() != nil || !hasBreaker(at.config, name) {
		return
	}
	breakers := at.activities.opts.Breakers
	if err != nil && step.AsError(err).IsOutage {
		breakers.RecordDown(name, at.workflowID, safeMessage(at.config, err))
	} else {
		breakers.Close(name)
	}
}

func hasBreaker(cfg *config.Config, destination string) bool {
	d := cfg.Destinations[destination]
	return d != nil && !d.NoBreaker
}

// bypassBreaker lets the next step follow at once, if this one is of the kind that a breaker does not hold back.
func (a *Activities) bypassBreaker(s plan.Step) {
	if s.BypassesBreaker() {
		a.opts.Breakers.Bypass(s.Destination())
	}
}
