package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/config"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/bulk"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/text/timetext"
)

// explanation describes what a config would do with one event.
type explanation struct {
	Source   string         `json:"source"`
	Type     string         `json:"type"`
	Resource *plan.Resource `json:"resource,omitempty"`
	// Tenant is absent unless the source has `fair_by`. It is empty if that gives nothing for this event.
	Tenant *string `json:"tenant,omitempty"`
	// Bulk is true if the event would get no workflow of its own.
	Bulk bool `json:"bulk,omitempty"`
	// Ignored is true if the source's `ignore` setting drops the event. Handlers is then empty.
	Ignored  bool             `json:"ignored,omitempty"`
	Handlers []handlerOutcome `json:"handlers"`
}

// handlerOutcome describes what one handler would do with an event.
type handlerOutcome struct {
	Name string `json:"name"`
	// Outcome is outcomeRuns, outcomeSkipped or outcomeFails.
	Outcome string `json:"outcome"`
	// Detail lists the steps that would run, or says why the handler is skipped or fails.
	Detail string `json:"detail"`
	// GroupKey and OrderKey are the values of the handler's keys, if it has any.
	GroupKey string `json:"group_key,omitempty"`
	OrderKey string `json:"order_key,omitempty"`
}

const (
	outcomeRuns    = "runs"
	outcomeSkipped = "skipped"
	outcomeFails   = "fails"
)

// explainFlags holds the flags of `perch explain`.
type explainFlags struct {
	config  configFlag
	source  string
	request requestFlags
	json    bool
}

func explainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain FILE... | TYPE...",
		Short: "Show which handlers would run for an event, and why the others would not",
		Long: `Explain matches events against the config, using the same code as the server. Give
it files of events ("-" is standard input), or event types to use built-in samples.

It needs no running server and no secrets. It has no history to look at, so it
treats each event as the first one about its resource.`,
		Example: `  perch explain event.json
  perch explain email.bounced
  perch events show msg_2Lq --body | perch explain -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	f.config.addTo(cmd)
	cmd.Flags().StringVar(&f.source, "source", "", "the `source` that receives the event (default: the only one, or bird)")
	f.request.addTo(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *explainFlags) run(args []string) error {
	cfg, err := f.config.load(config.Options{NoSecrets: true})
	if err != nil {
		return err
	}
	// --source overrides the source that an exported event names.
	findSource := func(name string) (*config.Source, error) { return cfg.Source(cmp.Or(f.source, name)) }
	loader := eventLoader{findSource: findSource, request: f.request}
	events, err := loader.load(args)
	if err != nil {
		return asUsageError(err)
	}
	for i, ev := range events {
		source, err := findSource(ev.Source)
		if err != nil {
			return asUsageError(err)
		}
		received, err := source.Events(ev)
		if err != nil {
			return usageErrorf("event %d cannot be explained: %w", i+1, err)
		}
		for _, ev := range received {
			if err := f.print(explainEvent(cfg, source, ev)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *explainFlags) print(result explanation) error {
	if f.json {
		return printJSON(result)
	}
	result.print()
	return nil
}

// explainEvent matches an event against every handler.
func explainEvent(cfg *config.Config, source *config.Source, ev event.Event) explanation {
	result := explanation{
		Source:   source.Name,
		Type:     ev.Type,
		Ignored:  source.Ignore != nil && source.Ignore(ev),
		Handlers: []handlerOutcome{}, // JSON output has [] here, never null.
	}
	if result.Ignored {
		return result
	}

	if source.Tenant != nil {
		result.Tenant = new(source.Tenant(ev))
	}
	result.Bulk = bulk.Takes(cfg, ev)

	ev, change, err := source.Track(ev)
	if err != nil {
		// The workflow also reports this failure as a handler named "(resource)".
		failure := handlerOutcome{Name: "(resource)", Outcome: outcomeFails, Detail: err.Error()}
		result.Handlers = append(result.Handlers, failure)
	} else if ev.Resource != "" {
		result.Resource = &plan.Resource{Key: ev.Resource, Status: change.Status, Version: 1}
		if cfg.ReadsFirstAt {
			result.Resource.FirstAt = cmp.Or(ev.Time, time.Now()).UTC()
		}
	}

	scope := expr.NewScope(ev, plan.Scope{Resource: result.Resource, Now: time.Now()}, nil)
	for _, handler := range cfg.Handlers {
		result.Handlers = append(result.Handlers, explainHandler(handler, ev, result.Resource, scope))
	}
	return result
}

func explainHandler(handler *config.Handler, ev event.Event, resource *plan.Resource, scope *expr.Scope) handlerOutcome {
	reason, err := handler.Mismatch(ev, scope)
	if reason != "" {
		return handlerOutcome{Name: handler.Name, Outcome: outcomeSkipped, Detail: reason}
	}
	if err != nil {
		return handlerOutcome{Name: handler.Name, Outcome: outcomeFails, Detail: err.Error()}
	}

	detail := listSteps(handler.Steps)
	if handler.Once != "" {
		value, err := handler.OnceValue(scope)
		if err != nil {
			return handlerOutcome{Name: handler.Name, Outcome: outcomeFails, Detail: err.Error()}
		}
		within := ""
		if handler.OnceWithin != 0 {
			within = " within " + timetext.FormatDuration(handler.OnceWithin)
		}
		detail += fmt.Sprintf(" (unless it has already run for %q%s)", value, within)
	}
	var keys flow.Keys
	if handler.Flow != nil {
		if keys, err = handler.Flow.KeysOf(ev, scope); err != nil {
			return handlerOutcome{Name: handler.Name, Outcome: outcomeFails, Detail: err.Error()}
		}
		detail += describeFlow(handler.Flow, keys)
	}
	cancelOn, err := step.ResolveWatches(ev, plan.CancelOn{Watches: handler.CancelOn, Resource: resource})
	if err != nil {
		return handlerOutcome{Name: handler.Name, Outcome: outcomeFails, Detail: err.Error()}
	}
	for _, watch := range cancelOn.Watches {
		detail += fmt.Sprintf("; stops at %s about %s", strings.Join(watch.For, " or "), watch.Resource)
		if watch.If != "" {
			detail += " if " + watch.If
		}
	}
	return handlerOutcome{Name: handler.Name, Outcome: outcomeRuns, Detail: detail, GroupKey: keys.Group.Label, OrderKey: keys.Order.Label}
}

// describeFlow says which group an event joins, and in which queue it waits.
func describeFlow(definition *flow.Definition, keys flow.Keys) (described string) {
	if grouping := definition.Grouping; grouping != nil {
		described = "; once for a group"
		if grouping.Key != "" {
			described += fmt.Sprintf(" with the key %q", keys.Group.Label)
		}
		described += ", which closes " + grouping.String()
	}
	if order := definition.Order; order != nil && !order.ByArrival {
		described += fmt.Sprintf("; in order for the key %q, after a hold of %s", keys.Order.Label, timetext.FormatDuration(order.Hold))
	}
	return described
}

// listSteps lists the ids of some steps, with those inside each loop, and with their hours.
func listSteps(steps []plan.Step) string {
	var described []string
	for _, s := range steps {
		switch {
		case s.ForEach != nil:
			described = append(described, fmt.Sprintf("%s (for each item: %s)", s.ID, listSteps(s.ForEach.Steps)))
		case s.Hours != nil:
			described = append(described, fmt.Sprintf("%s (only %s)", s.ID, s.Hours.Between))
		default:
			described = append(described, s.ID)
		}
	}
	return strings.Join(described, ", ")
}

func (e explanation) print() {
	heading := cmp.Or(e.Type, "an event with no type") + " from " + e.Source
	if e.Resource != nil {
		heading += ", about " + e.Resource.Key
	}
	switch {
	case e.Tenant == nil:
	case *e.Tenant == "":
		heading += ", with no tenant (`fair_by` is null or fails)"
	default:
		heading += ", for the tenant " + *e.Tenant
	}
	if e.Bulk {
		heading += ", recorded in bulk"
	}
	t := newTable(heading)
	if e.Ignored {
		t.row("  no handler runs: the source's `ignore` setting drops this event")
	}
	for _, handler := range e.Handlers {
		t.row("  "+handler.Name, handler.Outcome, handler.Detail)
	}
	t.print()
}
