package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/glob"
	"github.com/perch/perch/internal/text/suggest"
)

const (
	// maxPlanSize limits the size of all handlers together, as JSON. A workflow records the
	// handlers that match its event, which may be all of them, in one Temporal payload.
	// This limit is well below that of a payload.
	maxPlanSize = 1 << 20
	// maxMismatchQuote is how many bytes of the config are quoted in the reason for a mismatch.
	maxMismatchQuote = 100
)

// Handler is a list of steps, together with the rules for which events run them.
type Handler struct {
	plan.Handler
	// On lists the event types that the handler matches, as patterns such as "email.*".
	On []string
	// Sources lists the sources that the handler matches. Empty means all sources.
	Sources []string
	// If is a condition that the event must also meet. Empty means no condition.
	If string
	// Once is a template. The handler runs at most once for each of its values. Empty means no limit.
	Once string
	// OnceWithin, unless it is zero, lets the handler run again for a value after this time.
	OnceWithin time.Duration
	// Flow is nil unless the handler has `order`, `debounce`, `batch` or `threshold`.
	Flow *flow.Definition

	// vars holds the vars that If and Once read.
	vars plan.Vars
	// choiceReadsResource says that If, Once or a key reads `resource`.
	choiceReadsResource bool
}

// Mismatch returns the reason why the handler does not match the event, or "" if it matches.
// It returns an error if the `if` condition cannot be evaluated.
func (h *Handler) Mismatch(ev event.Event, scope *expr.Scope) (string, error) {
	if reason := h.SourceOrTypeMismatch(ev.Source, ev.Type); reason != "" {
		return reason, nil
	}
	if h.If == "" {
		return "", nil
	}
	scope.SetVars(h.vars)
	met, err := scope.Bool(h.If)
	if err != nil {
		return "", err
	}
	if !met {
		return "the condition is false: " + text.Clean(h.If, maxMismatchQuote), nil
	}
	return "", nil
}

// Handles reports whether the handler matches a source and a type. It is quicker than [Handler.SourceOrTypeMismatch].
func (h *Handler) Handles(source, eventType string) bool {
	return (len(h.Sources) == 0 || slices.Contains(h.Sources, source)) && glob.MatchAny(h.On, eventType)
}

// SourceOrTypeMismatch is like [Handler.Mismatch], but does not evaluate the `if`
// condition, and so does not need the event's body.
func (h *Handler) SourceOrTypeMismatch(source, eventType string) string {
	if len(h.Sources) > 0 && !slices.Contains(h.Sources, source) {
		return "the source is not " + text.Clean(strings.Join(h.Sources, " or "), maxMismatchQuote)
	}
	if !glob.MatchAny(h.On, eventType) {
		return "the type is not " + text.Clean(strings.Join(h.On, " or "), maxMismatchQuote)
	}
	return ""
}

// NotFor is the old name of [Handler.SourceOrTypeMismatch].
//
// Deprecated: Use [Handler.SourceOrTypeMismatch].
func (h *Handler) NotFor(source, eventType string) string {
	return h.SourceOrTypeMismatch(source, eventType)
}

// OnceValue evaluates the Once template. It returns an error if an expression in it is null or empty.
func (h *Handler) OnceValue(scope *expr.Scope) (string, error) {
	noEscaping := func(s string) string { return s }
	scope.SetVars(h.vars)
	value, err := scope.Escaped(h.Once, noEscaping)
	if err != nil {
		return "", fmt.Errorf("once: %w", err)
	}
	return value, nil
}

// awaitedEvents returns the handler's waits, and the entries of its cancel_on.
func (h *Handler) awaitedEvents() (waits []plan.Wait) {
	for _, s := range plan.Walk(slices.Concat(h.Steps, h.OnFailure)) {
		if s.Wait != nil {
			waits = append(waits, *s.Wait)
		}
	}
	for _, watch := range h.CancelOn {
		waits = append(waits, watch.Wait)
	}
	return waits
}

func (l *loader) loadHandlers(sections map[string]handlerSection) {
	planSize := 0
	for _, name := range inFileOrder(l, "handlers", sections) {
		h := l.loadHandler("handlers."+name, name, sections[name])
		l.Handlers = append(l.Handlers, h)
		encoded, _ := json.Marshal(h.Handler) // This cannot fail, because all raw JSON in a handler is valid.
		planSize += len(encoded)
	}
	if planSize > maxPlanSize {
		l.Errorf("handlers", "together the handlers take over 1 MiB, which is too much to record in a workflow")
	}
}

func (l *loader) loadHandler(path, name string, section handlerSection) *Handler {
	l.checkName(path, name)
	h := &Handler{
		Handler: plan.Handler{Name: name},
		On:      section.On,
		Sources: section.Source,
		If:      section.If,
	}
	for i, source := range h.Sources {
		l.checkSourceName(fmt.Sprintf("%s.source[%d]", path, i), source)
	}
	l.checkTypes(path+".on", h.On, h.Sources)

	// The condition and the keys are evaluated before any step, so they cannot read `steps`.
	checker := l.newChecker("resource", "now")
	steps := newStepLoader(l, h)
	steps.exprs = checker
	if l.Has(path + ".if") {
		steps.Condition(path+".if", h.If)
	}
	steps.loadOnce(path+".once", section.Once)
	h.Flow = steps.loadFlow(path, section)
	h.vars = l.varsReadBy(checker)
	h.choiceReadsResource = checker.ReadsResource
	l.ReadsFirstAt = l.ReadsFirstAt || checker.ReadsFirstAt

	variables := []string{"steps", "resource", "now"}
	if h.isGrouping() {
		variables = append(variables, "events")
	}
	l.needSteps(path, section.Steps)
	h.CancelOn = steps.loadCancelOn(path+".cancel_on", section.CancelOn)
	steps.noteIDs(section.Steps, section.OnFailure)
	h.Steps = steps.load(path+".steps", section.Steps, variables...)
	h.OnFailure = steps.load(path+".on_failure", section.OnFailure, slices.Concat(variables, []string{"error"})...)
	steps.markKept()
	steps.warnIfBatchIsUnused(path + ".batch")
	if h.Flow != nil {
		h.Flow.Handler = h.Handler
		h.Flow.Vars = h.vars
		h.Flow.KeysNeedPlanning = checker.ReadsResource || checker.ReadsNow
		h.Flow.SetID()
	}

	if checker.ReadsResource || h.ReadsResource {
		l.needStore(path, "`resource`")
		l.needResources(path, "`resource`", h.Sources)
	}
	return h
}

// needSteps records a problem if the handler or loop at path has no steps.
func (l *loader) needSteps(path string, steps []stepSection) {
	if len(steps) == 0 {
		l.Errorf(path+".steps", "there must be at least one step")
	}
}

// checkSourceName records a problem if there is no source with this name.
func (l *loader) checkSourceName(path, name string) {
	if l.Sources[name] == nil {
		l.Errorf(path, "there is no source %q%s", name, suggest.Hint(name, names(l.Sources)))
	}
}

// selectSources returns the sources with the given names, or all sources if no name is given.
func (l *loader) selectSources(sourceNames []string) []*Source {
	var selected []*Source
	for _, name := range names(l.Sources) {
		if len(sourceNames) == 0 || slices.Contains(sourceNames, name) {
			selected = append(selected, l.Sources[name])
		}
	}
	return selected
}

// needResources records a problem if none of the sources has the resources that the named
// feature needs. An empty list means all sources.
func (l *loader) needResources(path, feature string, sourceNames []string) {
	sources := l.selectSources(sourceNames)
	if len(sources) == 0 {
		return
	}
	for _, source := range sources {
		// If the scheme failed to load, it is not known whether the source has resources.
		if source.Scheme == nil || source.HasResources() {
			return
		}
	}
	l.Errorf(path, "%s needs a source that has resources; give %q a `resource` section", feature, sources[0].Name)
}

// checkTypes checks a list of event type patterns. If all the sources are Bird's, it warns
// about a pattern that matches nothing in Bird's catalog. That is not an error, because
// Bird may have added the type since this version of Perch was built.
func (l *loader) checkTypes(path string, patterns, sourceNames []string) {
	if len(patterns) == 0 {
		l.Errorf(path, `there must be at least one event type; "*" matches all`)
	}
	for _, source := range l.selectSources(sourceNames) {
		if source.SchemeName != "bird" {
			return
		}
	}
	for i, pattern := range patterns {
		if len(birdevent.Matching(pattern)) > 0 {
			continue
		}
		patternPath := fmt.Sprintf("%s[%d]", path, i)
		hint := suggest.Hint(pattern, birdevent.Types())
		l.warnf(patternPath, "Bird's catalog has no event type %q%s", pattern, hint)
	}
}
