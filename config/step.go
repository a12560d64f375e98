package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/text/timetext"
)

const (
	defaultTimeout      = plan.Duration(30 * time.Second)
	defaultRetryWithin  = plan.Duration(3 * timetext.Day)
	defaultRetryWait    = plan.Duration(time.Second)
	defaultRetryMaxWait = plan.Duration(10 * time.Minute)
	maxRetryAttempts    = 1_000_000
)

// stepLoader checks one handler's steps, in order.
type stepLoader struct {
	*loader
	handler *Handler
	// unnamed counts the steps of each kind that have no id.
	unnamed map[plan.Kind]int
	// checkers holds the checker of each step that has been loaded, by the step's name. It knows what the step reads.
	checkers map[string]*expr.Checker
	// cancelOnReadsBody says that each attempt may need the event's body, to check the handler's cancel_on.
	cancelOnReadsBody bool

	// prefix names the loops around the step that is being loaded, as in "files.".
	prefix string
	// earlier holds the outputs that the step can read, by id, and allIDs also lists the steps after it.
	earlier map[string]expr.StepOutputs
	allIDs  []string
	// exprs checks its expressions.
	exprs *expr.Checker
}

func newStepLoader(l *loader, h *Handler) *stepLoader {
	return &stepLoader{
		loader:   l,
		handler:  h,
		unnamed:  map[plan.Kind]int{},
		checkers: map[string]*expr.Checker{},
		earlier:  map[string]expr.StepOutputs{},
	}
}

func (l *stepLoader) noteIDs(lists ...[]stepSection) {
	for _, written := range slices.Concat(lists...) {
		l.allIDs = append(l.allIDs, written.ID)
	}
}

// load checks a list of steps whose expressions may use the given variables.
func (l *stepLoader) load(path string, sections []stepSection, variables ...string) (steps []plan.Step) {
	for i, section := range sections {
		stepPath := fmt.Sprintf("%s[%d]", path, i)
		l.exprs = l.newChecker(variables...)
		l.exprs.Earlier = maps.Clone(l.earlier)
		l.exprs.Later = l.allIDs
		loaded := l.loadStep(stepPath, section)
		l.noteReads(&loaded)
		l.loadLoop(stepPath, &loaded, section, variables)
		if section.ID != "" {
			l.earlier[section.ID] = step.OutputsOf(loaded, l.prefix)
		}
		steps = append(steps, loaded)
	}
	return steps
}

// noteReads records what the expressions of the step that has just been loaded use.
func (l *stepLoader) noteReads(s *plan.Step) {
	s.Reads = slices.Sorted(slices.Values(l.exprs.Reads))
	s.Vars = l.varsReadBy(l.exprs)
	s.ReadsNow = l.exprs.ReadsNow
	isInLoop := l.prefix != ""
	s.IgnoresBody = isInLoop && !l.handler.isGrouping() && !l.exprs.ReadsBody && !l.cancelOnReadsBody && !step.UsesBodyItself(*s)
	s.NeedsVersion2 = s.NeedsVersion2 || l.exprs.NeedsVersion2
	l.handler.ReadsResource = l.handler.ReadsResource || l.exprs.ReadsResource
	l.ReadsFirstAt = l.ReadsFirstAt || l.exprs.ReadsFirstAt
	l.checkers[l.prefix+s.ID] = l.exprs
}

// loadCancelOn checks a handler's cancel_on. Its expressions are evaluated before any step, so they cannot read `steps`.
func (l *stepLoader) loadCancelOn(path string, sections []watchSection) (watches []plan.Watch) {
	for i, section := range sections {
		l.exprs = l.newChecker("resource")
		watch := plan.Watch{ID: fmt.Sprintf("cancel_on.%d", i+1), Wait: section.wait()}
		step.ValidateAwaited(l, fmt.Sprintf("%s[%d]", path, i), "cancel_on", &watch.Wait)
		watch.Vars = l.varsReadBy(l.exprs)
		l.cancelOnReadsBody = l.cancelOnReadsBody || l.exprs.ReadsBody && watch.If != ""
		l.ReadsFirstAt = l.ReadsFirstAt || l.exprs.ReadsFirstAt
		watches = append(watches, watch)
	}
	return watches
}

func (s awaitedSection) wait() plan.Wait {
	return plan.Wait{For: s.For, If: s.If, Resource: s.Resource, Source: s.Source}
}

// step returns the step as a plan has it, before it is checked.
func (section stepSection) step() plan.Step {
	s := plan.Step{ID: section.ID, If: section.If, Action: section.Action, Timeout: section.Timeout, Hours: section.Hours}
	if section.ForEach != nil {
		s.ForEach = &plan.ForEach{List: section.ForEach, Concurrency: cmp.Or(section.Concurrency, 1)}
	}
	if section.Wait != nil {
		s.Wait = new(section.Wait.wait())
		s.Wait.TimeoutTemplate = section.Wait.Timeout
	}
	if section.Sleep != nil {
		s.Sleep = cmp.Or(section.Sleep.Until, section.Sleep.duration)
		s.SleepsUntil = section.Sleep.Until != ""
	}
	return s
}

func (l *stepLoader) loadStep(path string, section stepSection) plan.Step {
	s := section.step()
	kind := step.KindOf(s)
	if kind.Name == "" {
		l.Errorf(path, "a step needs exactly one of %s; begin each step with a dash", step.Names())
		return s
	}
	l.loadID(path, &s, kind)
	if l.Has(path + ".if") {
		l.Condition(path+".if", s.If)
	}
	kind.Validate(l, path+"."+string(kind.Name), &s)

	switch {
	case kind.MakesAttempts():
		l.loadRetry(path, &s, section.Retry)
	case section.Retry == nil && s.Timeout == 0:
	case kind.RunsAs == step.AsLoop:
		l.Errorf(path, "put `retry` and `timeout` on the steps inside the loop, which make the attempts")
	default:
		l.warnf(path, "a %s step makes no attempts, so retry and timeout do nothing here", kind.Name)
	}
	if s.Hours != nil {
		step.ValidateHours(l, path+".hours", &s)
	}
	return s
}

// loadLoop checks the keys that only a loop has. The steps inside it can read those before
// it, but the steps after it can read them only through its `items`.
func (l *stepLoader) loadLoop(path string, s *plan.Step, section stepSection, variables []string) {
	if s.ForEach == nil {
		for _, key := range []string{"steps", "concurrency"} {
			if l.Has(path + "." + key) {
				l.Errorf(path+"."+key, "only a step with `for_each` has this key")
			}
		}
		return
	}
	if l.Has(path+".concurrency") && (section.Concurrency < 1 || section.Concurrency > plan.MaxLoopConcurrency) {
		l.Errorf(path+".concurrency", "must be from 1 to %d", plan.MaxLoopConcurrency)
	}
	l.needSteps(path, section.Steps)

	inside := *l
	inside.prefix += s.ID + "."
	inside.earlier = maps.Clone(l.earlier)
	inside.allIDs = slices.Clone(l.allIDs)
	inside.noteIDs(section.Steps)
	if l.prefix == "" {
		variables = slices.Concat(variables, []string{"item", "index"})
	}
	s.ForEach.Steps = inside.load(path+".steps", section.Steps, variables...)
	for _, inner := range plan.Walk(s.ForEach.Steps) {
		for _, id := range inner.Reads {
			if _, isOutside := l.earlier[id]; isOutside && !slices.Contains(s.ForEach.Reads, id) {
				s.ForEach.Reads = append(s.ForEach.Reads, id)
			}
		}
	}
}

// loadID checks the step's id, or makes one up for a step that needs none.
func (l *stepLoader) loadID(path string, s *plan.Step, kind step.Kind) {
	_, taken := l.earlier[s.ID]
	switch {
	case taken:
		l.Errorf(path+".id", "an earlier step has the id %q", s.ID)
	case s.ID != "":
		l.checkName(path+".id", s.ID)
	case kind.HasSideEffect():
		l.Errorf(path, "this %s step needs an `id`, which goes into its idempotency key and lets a retry skip it", kind.Name)
	default:
		l.unnamed[kind.Name]++
		s.ID = fmt.Sprintf("%s.%d", kind.Name, l.unnamed[kind.Name])
	}
}

// loadRetry checks the step's timeout and retry settings, and fills in their
// defaults. A child workflow has retries of its own, so it is run again only if
// the step has a `retry` section.
func (l *stepLoader) loadRetry(path string, s *plan.Step, written *plan.Retry) {
	retry := *cmp.Or(written, &plan.Retry{})
	durations := map[string]plan.Duration{
		"timeout":        s.Timeout,
		"retry.within":   retry.Within,
		"retry.wait":     retry.Wait,
		"retry.max_wait": retry.MaxWait,
	}
	for key, d := range durations {
		if l.Has(path+"."+key) && d.Std() < time.Millisecond {
			l.Errorf(path+"."+key, "must be at least 1ms")
		}
	}
	if step.KindOf(*s).RunsAs == step.AsActivity {
		s.Timeout = cmp.Or(s.Timeout, defaultTimeout)
	} else if written == nil {
		return
	}
	if l.Has(path+".retry.attempts") && (retry.Attempts < 1 || retry.Attempts > maxRetryAttempts) {
		l.Errorf(path+".retry.attempts", "must be from 1 to %d; leave it out for no limit", maxRetryAttempts)
	}
	if l.writesToBird(*s) {
		s.IdempotencyTTL = plan.Duration(bird.IdempotencyTTL)
		s.KeyMemory = s.IdempotencyTTL //nolint:staticcheck // programs may still read the old name
		retry.Within = cmp.Or(retry.Within, plan.Duration(bird.MaxRetryWindow))
		if retry.Within.Std() > bird.MaxRetryWindow {
			l.Errorf(path+".retry.within", "the most for Bird is %v: it forgets a key after %v, and a later attempt could send twice",
				plan.Duration(bird.MaxRetryWindow), s.IdempotencyTTL)
		}
	}

	retry.Within = cmp.Or(retry.Within, defaultRetryWithin)
	retry.Wait = cmp.Or(retry.Wait, min(defaultRetryWait, cmp.Or(retry.MaxWait, defaultRetryWait)))
	retry.MaxWait = cmp.Or(retry.MaxWait, max(defaultRetryMaxWait, retry.Wait))
	if retry.MaxWait < retry.Wait {
		l.Errorf(path+".retry.max_wait", "must be at least `wait`, which is %v", retry.Wait)
	}
	s.Retry = retry
}

func (l *stepLoader) writesToBird(s plan.Step) bool {
	d := l.Destinations[s.Destination()]
	return d != nil && d.Kind == Bird && s.HTTP != nil && s.HTTP.Method != http.MethodGet
}
