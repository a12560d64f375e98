package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
)

const (
	// resourceHandler is a made-up handler that stands for recording the event in its
	// timeline. If the source's `resource` expressions fail, this handler fails, and so
	// the failure is shown and retried like any other.
	resourceHandler = "(resource)"
	// attemptsDuringDeploy is how many attempts an activity makes when this worker's config
	// lacks what it needs. That gives a rolling deploy half a minute to bring the new config.
	attemptsDuringDeploy = 6
)

var errNoStore = errors.New("this worker has no store")

// makePlan is the first activity of every event. It records the event in its
// resource's timeline, and chooses the handlers that are to run.
func (a *Activities) makePlan(ctx context.Context, request plan.Request, body converter.RawValue) (plan.Plan, error) {
	stopHeartbeat := startHeartbeat(ctx)
	defer stopHeartbeat()
	p := plan.Plan{
		Version:                plan.Version,
		OperatorTimeout:        plan.Duration(a.opts.Retention),
		Resource:               request.Resource,
		HasStore:               a.opts.Store != nil,
		RedactSearchAttributes: a.opts.RedactSearchAttributes,
	}
	fill := a.fillPlan
	if _, isGroup := plan.SelectionOf(body); isGroup {
		fill = a.fillGroupPlan
	}
	err := fill(ctx, &p, request, body)
	if err == nil {
		a.opts.Tracker.Forget(currentWorkflowID(ctx))
	}
	limitPlanSize(&p)
	return p, a.internalError(ctx, request.Event, err)
}

// limitPlanSize keeps a plan small enough for Temporal. The config's own limit leaves room for
// any usual plan, but the reasons and errors of thousands of handlers add up.
func limitPlanSize(p *plan.Plan) {
	fits := func() bool {
		encoded, _ := json.Marshal(p) // A plan holds only valid JSON.
		return len(encoded) <= plan.MaxPayloadBytes
	}
	if fits() {
		return
	}
	p.Skipped = nil
	if fits() {
		return
	}
	message := fmt.Sprintf("the %d handlers that match are too large to record in one workflow; "+
		"run each with `perch events replay`, and then cancel this event", len(p.Handlers))
	p.Handlers = []plan.Handler{{Name: plan.PlanHandler, Error: message}}
}

func (a *Activities) fillPlan(ctx context.Context, p *plan.Plan, request plan.Request, body converter.RawValue) error {
	cfg := a.config.Load()
	source := cfg.Sources[request.Event.Source]
	if source == nil {
		return fmt.Errorf("this worker's config has no source %q", request.Event.Source)
	}
	release, err := a.loadEvent(ctx, &request.Event, body)
	defer release()
	if err != nil {
		return err
	}

	ev, change, resourceErr := source.Track(request.Event)
	added := store.NewEvent{Event: ev, Change: change}
	added.BodyDigest, _ = plan.InStore(body)
	if resourceErr != nil {
		added.Event.Resource = ""
	}
	if p.Resource == nil {
		err := a.recordEvent(ctx, p, request, source, added)
		if errors.Is(err, store.ErrErased) || errors.Is(err, store.ErrInBulk) {
			p.Skipped = []plan.Skip{{Handler: cmp.Or(request.OnlyHandler, plan.PlanHandler), Reason: err.Error()}}
			return nil
		}
		if err != nil {
			return err
		}
	}
	if p.Resource != nil && p.Resource.FirstAt.IsZero() {
		if p.Resource, err = a.withFirstAt(ctx, cfg, ev, *p.Resource); err != nil {
			return err
		}
	}
	switch only := request.OnlyHandler; {
	case resourceErr != nil && (only == "" || only == resourceHandler):
		p.Handlers = append(p.Handlers, plan.Handler{Name: resourceHandler, Error: resourceErr.Error()})
	case only == plan.PlanHandler:
		p.Handlers = append(p.Handlers, plan.Handler{Name: only, Error: "planning cannot be retried; use `perch events replay`"})
	case only == resourceHandler:
		// The expressions work now, so the retry succeeds as a handler with no steps.
		p.Handlers = append(p.Handlers, plan.Handler{Name: resourceHandler})
	case only != "" && cfg.Handler(only) == nil:
		missing := fmt.Errorf("the config has no handler %q; restore it and retry, or cancel the event", only)
		if activity.GetInfo(ctx).Attempt < attemptsDuringDeploy {
			return missing
		}
		p.Handlers = append(p.Handlers, plan.Handler{Name: only, Error: missing.Error()})
	}
	request.Event = ev
	if err := a.chooseHandlers(ctx, p, cfg, request, added); err != nil {
		return err
	}
	return a.leaveUnplannedQueues(ctx, p, cfg, request)
}

// chooseHandlers adds each of the config's handlers to the plan, as one to run or as one that is skipped.
func (a *Activities) chooseHandlers(ctx context.Context, p *plan.Plan, cfg *config.Config, request plan.Request, added store.NewEvent) error {
	scope := expr.NewScope(request.Event, plan.Scope{Resource: p.Resource, Now: request.Now}, nil)
	for _, h := range cfg.Handlers {
		if request.OnlyHandler != "" && request.OnlyHandler != h.Name {
			continue
		}
		var reason string
		var err error
		if !request.Started {
			reason, err = a.matchAndClaimOnce(ctx, h, request.Event, scope)
		}
		planned := h.Handler
		if err == nil && reason == "" && h.Flow != nil {
			reason, err = a.enterFlow(ctx, h.Flow, &planned, request, added, scope)
		}
		if err != nil && !step.IsPermanent(err) {
			return err
		}
		if err == nil && reason != "" {
			p.Skipped = append(p.Skipped, plan.Skip{Handler: h.Name, Reason: reason})
			continue
		}
		if err != nil {
			planned.Error = err.Error()
		}
		p.Handlers = append(p.Handlers, a.routeHandler(cfg, planned))
	}
	return nil
}

// matchAndClaimOnce returns the reason why the handler should not run for this event,
// or "" if it should. In that case it has claimed the handler's `once` value in the store.
func (a *Activities) matchAndClaimOnce(ctx context.Context, h *config.Handler, ev event.Event, scope *expr.Scope) (string, error) {
	reason, err := h.Mismatch(ev, scope)
	if reason != "" || err != nil || h.Once == "" {
		return reason, Permanent(err)
	}
	value, err := h.OnceValue(scope)
	if err != nil {
		return "", Permanent(err)
	}
	if a.opts.Store == nil {
		return "", errNoStore
	}
	var holder string
	if h.OnceWithin == 0 {
		holder, err = a.opts.Store.Claim(ctx, h.Name, value, ev.WorkflowID())
	} else {
		holder, err = a.flow().ClaimWithin(ctx, h.Name, value, ev, h.OnceWithin)
	}
	if err != nil || holder == ev.WorkflowID() {
		return "", err
	}
	return fmt.Sprintf("once: event %s has run it for %q", holder, text.Clean(value, 100)), nil
}

// routeHandler returns a copy of the handler whose steps have been through [Activities.routeSteps].
func (a *Activities) routeHandler(cfg *config.Config, h plan.Handler) plan.Handler {
	h.Steps = a.routeSteps(cfg, h.Steps)
	h.OnFailure = a.routeSteps(cfg, h.OnFailure)
	return h
}

// routeSteps returns a copy of the steps in which each has its task queue, and says
// whether its first attempt may run inline.
func (a *Activities) routeSteps(cfg *config.Config, steps []plan.Step) []plan.Step {
	steps = slices.Clone(steps)
	for i, s := range steps {
		if s.ForEach != nil {
			loop := *s.ForEach
			loop.Steps = a.routeSteps(cfg, loop.Steps)
			steps[i].ForEach = &loop
		}
		d := cfg.Destinations[s.Destination()]
		if d == nil {
			continue
		}
		if a.opts.Queue != nil {
			steps[i].Queue = a.opts.Queue(d.Name)
		}
		// An inline attempt is not in history until its workflow task ends, so a crash can leave it
		// uncounted. A go step never runs inline, because its function may be slow or call anything.
		countsAttempts := s.IdempotencyTTL != 0 || s.Retry.Attempts != 0
		// After a crash, a step that ran inline would get another `now`, and so send another request under the same key.
		// Files and pages may be slow too, and a step's hours or a refused token may put an attempt off.
		isPlain := !s.ReadsNow && len(s.KeepFields) == 0 && s.Hours == nil && d.OAuth2 == nil && !step.MovesContent(s)
		steps[i].Inline = !d.Limited() && s.Go == nil && !countsAttempts && isPlain
	}
	return steps
}
