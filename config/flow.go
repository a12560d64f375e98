package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/flow"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text/timetext"
)

// maxFlowDuration limits each duration of a handler's flow control.
const maxFlowDuration = 366 * timetext.Day

func (h *Handler) isGrouping() bool { return h.Flow != nil && h.Flow.Grouping != nil }

// loadOnce checks a handler's `once`.
func (l *stepLoader) loadOnce(path string, section *onceSection) {
	if !l.Has(path) {
		return
	}
	section = cmp.Or(section, &onceSection{})
	l.needStore(path, "once")
	l.handler.Once = section.Key
	l.Template(path, section.Key)
	if l.Has(path + ".within") {
		l.handler.OnceWithin = l.positiveDuration(path+".within", section.Within)
	}
	if l.handler.OnceWithin != 0 && strings.TrimSpace(section.Key) != "" {
		return // A fixed key limits how often the whole handler runs.
	}
	if !expr.IsTemplate(section.Key) {
		l.Errorf(path, "with a fixed value, the handler would run for one event only; use a template such as ${{ event.data.id }}")
	}
}

// loadFlow checks a handler's order and its grouping. It returns nil if there is neither.
func (l *stepLoader) loadFlow(path string, section handlerSection) *flow.Definition {
	var written []string
	for _, key := range []string{"debounce", "batch", "threshold", "order"} {
		if !l.Has(path + "." + key) {
			continue
		}
		l.needStore(path+"."+key, key)
		if len(written) > 0 && key != "order" {
			l.Errorf(path+"."+key, "a handler has only one of debounce, batch and threshold, and this one also has %s", written[0])
		}
		written = append(written, key)
	}
	if len(written) == 0 {
		return nil
	}
	definition := &flow.Definition{On: l.handler.On, Sources: l.handler.Sources}
	switch groupPath := path + "." + written[0]; flow.Kind(written[0]) {
	case flow.Debounce:
		definition.Grouping = l.loadDebounce(groupPath, *cmp.Or(section.Debounce, &debounceSection{}))
		definition.Order = &flow.Order{Key: definition.Grouping.Key, ByArrival: true, Blocks: true}
	case flow.Batch:
		definition.Grouping = l.loadBatch(groupPath, *cmp.Or(section.Batch, &batchSection{}))
	case flow.Threshold:
		definition.Grouping = l.loadThreshold(groupPath, *cmp.Or(section.Threshold, &thresholdSection{}))
	}
	if l.Has(path + ".order") {
		definition.Order = l.loadOrder(path+".order", *cmp.Or(section.Order, &orderSection{}))
	}
	return definition
}

func (l *stepLoader) loadOrder(path string, section orderSection) *flow.Order {
	order := &flow.Order{
		Key:       l.loadKey(path+".key", section.Key),
		Hold:      l.flowDuration(path+".hold", section.Hold),
		SkipsLate: section.IfLate == "skip",
		Blocks:    section.IfFailed != "continue",
	}
	for i, by := range section.By {
		order.By = append(order.By, expr.AsTemplate(by))
		l.Template(fmt.Sprintf("%s.by[%d]", path, i), order.By[i])
	}
	if section.IfLate != "run" && section.IfLate != "skip" {
		l.Errorf(path+".if_late", "must be run or skip; it says what becomes of an event that is older than one which has begun")
	}
	if l.Has(path+".if_failed") && section.IfFailed != "block" && section.IfFailed != "continue" {
		l.Errorf(path+".if_failed", "must be block or continue")
	}
	return order
}

func (l *stepLoader) loadDebounce(path string, section debounceSection) *flow.Grouping {
	g := &flow.Grouping{
		Kind:  flow.Debounce,
		Key:   l.loadKey(path+".key", section.Key),
		Size:  flow.MaxGroupSize,
		Quiet: l.positiveDuration(path+".quiet", section.Quiet),
	}
	if l.Has(path + ".max_wait") {
		g.Wait = l.positiveDuration(path+".max_wait", section.MaxWait)
		if g.Wait < g.Quiet && !isReference(section.Quiet) && !isReference(section.MaxWait) {
			l.Errorf(path+".max_wait", "must be at least `quiet`; to close each group after a fixed time, use `batch`")
		}
	}
	return g
}

func (l *stepLoader) loadBatch(path string, section batchSection) *flow.Grouping {
	g := &flow.Grouping{Kind: flow.Batch, Size: flow.MaxGroupSize, Wait: l.positiveDuration(path+".wait", section.Wait)}
	if l.Has(path + ".key") {
		g.Key = l.loadKey(path+".key", section.Key)
	}
	if l.Has(path + ".size") {
		g.Size = l.groupSize(path+".size", section.Size)
	}
	return g
}

func (l *stepLoader) loadThreshold(path string, section thresholdSection) *flow.Grouping {
	g := &flow.Grouping{
		Kind:   flow.Threshold,
		Size:   l.groupSize(path+".count", section.Count),
		Within: l.positiveDuration(path+".within", section.Within),
	}
	if l.Has(path + ".key") {
		g.Key = l.loadKey(path+".key", section.Key)
	}
	if l.Has(path + ".cooldown") {
		g.Cooldown = l.flowDuration(path+".cooldown", section.Cooldown)
	}
	return g
}

// warnIfBatchIsUnused warns about a batch whose steps would use only its newest event.
func (l *stepLoader) warnIfBatchIsUnused(path string) {
	if !l.Has(path) {
		return
	}
	for name, s := range plan.Walk(l.handler.Steps) {
		if checker := l.checkers[name]; s.Go != nil || checker == nil || checker.ReadsEvents {
			return
		}
	}
	l.warnf(path, "no step reads `events`, so only the newest event of each batch is used")
}

// loadKey checks the template of a key. Fixed text is one key for all events, unless it looks like a bare expression.
func (l *stepLoader) loadKey(path, template string) string {
	l.Template(path, template)
	switch {
	case strings.TrimSpace(template) == "":
		l.Errorf(path, "must be a template, such as ${{ event.data.customer_id }}")
	case !expr.IsTemplate(template) && (strings.Contains(template, "event.") || strings.Contains(template, "resource.")):
		l.Errorf(path, "this is fixed text, so all events would share one key; write the expression inside ${{ }}")
	}
	return template
}

func (l *stepLoader) groupSize(path string, size int) int {
	if size < 1 || size > flow.MaxGroupSize {
		l.Errorf(path, "must be from 1 to %d", flow.MaxGroupSize)
	}
	return size
}

func (l *stepLoader) flowDuration(path, written string) time.Duration {
	if written == "" {
		l.Errorf(path, "must be a duration, such as 30s")
		return standInDuration.Std()
	}
	d := l.Duration(path, written).Std()
	if d > maxFlowDuration {
		l.Errorf(path, "must be at most %s", timetext.FormatDuration(maxFlowDuration))
	}
	return d
}

func (l *stepLoader) positiveDuration(path, written string) time.Duration {
	d := l.flowDuration(path, written)
	if d < time.Millisecond {
		l.Errorf(path, "must be at least 1ms")
	}
	return d
}
