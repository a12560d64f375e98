package config

import (
	"slices"
	"strconv"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// Source is one sender's endpoint.
type Source struct {
	receiver.Source
	// SchemeName is the scheme as the config names it.
	SchemeName string
	Kind       scheme.Kind
	// Secrets are in the order written, without those that have retired.
	Secrets []Secret
	// SecretFile and SecretVariable are the first file and the first variable
	// that secrets are read from, if any.
	SecretFile, SecretVariable string
	// Notes are what the source's secret files say of its secrets.
	Notes []secretfile.Note
	// Endpoint is for the scheme bird.
	Endpoint Endpoint

	resource *resourceSection
	options  scheme.Options // without the secrets
}

func (l *loader) loadSources(sections map[string]sourceSection) {
	if len(sections) == 0 {
		l.Errorf("sources", "there must be at least one source; `perch init` writes a starter config")
	}
	l.Sources = map[string]*Source{}
	byPrefix := map[string]string{}
	for _, name := range inFileOrder(l, "sources", sections) {
		if _, only := sections[l.opts.OnlySource]; only && name != l.opts.OnlySource {
			continue
		}
		path, section := "sources."+name, sections[name]
		l.checkName(path, name)
		l.Check(path+".id_prefix", event.CheckPrefix(section.IDPrefix))
		if kind, err := scheme.Lookup(section.Scheme); err == nil && !kind.Standard && !l.Has(path+".id_prefix") {
			section.IDPrefix = name + ":"
		}
		if other, taken := byPrefix[section.IDPrefix]; taken {
			l.Errorf(path+".id_prefix", "a delivery id here could be mistaken for a duplicate from %q; give the newer source `id_prefix: \"%s:\"`", other, name)
		}
		byPrefix[section.IDPrefix] = name
		l.Sources[name] = l.loadSource(path, name, section)
	}
}

func (l *loader) loadSource(path, name string, section sourceSection) *Source {
	source := &Source{
		Source:     receiver.Source{Name: name, IDPrefix: section.IDPrefix, Gzip: section.Gzip},
		SchemeName: section.Scheme,
		resource:   section.Resource,
	}
	var err error
	if source.Kind, err = scheme.Lookup(section.Scheme); err != nil {
		l.Check(path+".scheme", err)
	} else {
		l.loadScheme(path, source, section)
	}
	source.MaxBody = l.maxBody(path+".max_body", int64(section.MaxBody), source.Kind)
	l.loadEndpoint(path, source, section)
	if section.Ignore != "" {
		l.Check(path+".ignore", new(expr.Checker).Condition(section.Ignore))
		source.Ignore = func(ev event.Event) bool {
			ignore, err := expr.NewScope(ev, plan.Scope{}, nil).Bool(section.Ignore)
			return ignore && err == nil
		}
	}
	if section.Resource != nil {
		l.checkResource(path+".resource", section.Resource)
		// Known from the start, so that a wait can see the event coming.
		source.Resource = func(ev event.Event) string {
			ev, _, _ = source.Track(ev) // the worker meets the same error, and shows it
			return ev.Resource
		}
	}
	return source
}

// mostBody is the largest that GitHub sends.
const mostBody = 25 << 20

func (l *loader) maxBody(path string, written int64, kind scheme.Kind) int64 {
	switch storeless := l.opts.NoStore || l.opts.SmallBodies; {
	case written > mostBody:
		l.Errorf(path, "the most is 25MiB")
	case storeless && written > plan.MaxInHistory:
		l.Errorf(path, "a body over 1MiB needs a store; start Perch with --store")
	case storeless && written == 0 && kind.MaxBody > plan.MaxInHistory:
		l.Warnings = append(l.Warnings, l.Sprintf(path, "without a store, bodies over 1MiB are refused, and this sender has some"))
	case written == 0:
		return kind.MaxBody
	}
	return written
}

func (l *loader) checkResource(path string, section *resourceSection) {
	l.needStore(path, "keeping statuses")
	for key, template := range map[string]string{"key": section.Key, "status": section.Status, "time": section.Time} {
		l.Check(path+"."+key, new(expr.Checker).Template(template))
	}
	if !expr.IsTemplate(section.Key) {
		l.Errorf(path+".key", "every event would be about the same resource; write it as ${{ event.data.id }}")
	}
	if (section.Status == "") != (len(section.Lifecycle) == 0) {
		l.Errorf(path, "status and lifecycle go together")
	}
	seen := map[string]bool{}
	for _, status := range slices.Concat(section.Lifecycle...) {
		if seen[status] || status == "" || text.Key(status) != status {
			l.Errorf(path+".lifecycle", "%q must be a plain word, listed once", status)
		}
		seen[status] = true
	}
}

// HasResources reports whether the source's events can be about resources.
func (s *Source) HasResources() bool {
	_, tracks := s.Scheme.(scheme.Tracker)
	return tracks || s.resource != nil
}

// Track says what an event means for its resource. It returns the event with
// the Resource and Time that the config gives it, if it declares any.
func (s *Source) Track(ev event.Event) (event.Event, scheme.Change, error) {
	if s.resource == nil {
		if tracker, ok := s.Scheme.(scheme.Tracker); ok {
			return ev, tracker.Track(ev), nil
		}
		return ev, scheme.Change{}, nil
	}
	scope := expr.NewScope(ev, plan.Scope{}, nil)
	key, _, err := scope.Text(s.resource.Key)
	if ev.Resource = text.Key(key); err != nil || key == "" {
		return ev, scheme.Change{}, err
	}
	if s.resource.Time != "" {
		// A missing or odd time is no fault: the event ranks first in its stage.
		written, _, _ := scope.Text(s.resource.Time)
		if seconds, err := strconv.ParseFloat(written, 64); err == nil && seconds > 0 && seconds < 1e11 {
			written = time.UnixMicro(int64(seconds * 1e6)).Format(time.RFC3339Nano)
		}
		ev.Time = scheme.ParseTime(written)
	}
	change := scheme.Change{Lifecycle: s.resource.Lifecycle}
	status, _, err := scope.Text(s.resource.Status)
	if change.Lifecycle.Has(status) {
		change.Status = status
	}
	return ev, change, err
}

// Summarize gives the status of a resource from its own and those of its parts.
func (s *Source) Summarize(own string, parts map[string]int) string {
	if tracker, ok := s.Scheme.(scheme.Tracker); ok && len(parts) > 0 {
		return tracker.Summarize(own, parts)
	}
	return own
}
