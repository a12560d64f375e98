package config

import (
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/expr"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// maxBodyLimit is the largest max_body that a source may set. It has room for
// the largest inbound email that Postmark sends.
const maxBodyLimit = 50 << 20

// Source is the endpoint that one sender posts its webhooks to.
type Source struct {
	receiver.Source
	// SchemeName is the name of the scheme in the config, such as "stripe".
	SchemeName string
	// Kind describes the scheme with that name.
	Kind scheme.Kind
	// Secrets are the signing secrets in the order in which they are written, without
	// those that have expired.
	Secrets []Secret
	// SecretFile is the first file that signing secrets are read from, or empty.
	SecretFile string
	// SecretVariable is the first environment variable that signing secrets are read from, or empty.
	SecretVariable string
	// Notes are the metadata in the source's secret files, such as when a secret expires.
	Notes []secretfile.Note
	// Endpoint describes the source's endpoint at Bird. It is used only with the scheme bird.
	Endpoint Endpoint

	// Bulk says that an event gets no workflow of its own unless a handler needs one.
	Bulk bool

	// resource is nil if the source has no resource section.
	resource *resourceSection
	// resourceVars holds the vars that its templates read.
	resourceVars plan.Vars
	// options holds the scheme's options, apart from the secrets.
	options scheme.Options
}

func (l *loader) loadSources(sections map[string]sourceSection) {
	if len(sections) == 0 {
		l.Errorf("sources", "there must be at least one source; `perch init` writes a starter config")
	}
	l.Sources = map[string]*Source{}
	_, loadOnlyOne := sections[l.opts.OnlySource]
	nameByPrefix := map[string]string{}
	for _, name := range inFileOrder(l, "sources", sections) {
		if loadOnlyOne && name != l.opts.OnlySource {
			continue
		}
		path := "sources." + name
		section := sections[name]
		l.checkName(path, name)

		prefixPath := path + ".id_prefix"
		l.Check(prefixPath, event.CheckPrefix(section.IDPrefix))
		if !l.Has(prefixPath) {
			section.IDPrefix = defaultIDPrefix(name, section.Scheme)
		}
		if other, taken := nameByPrefix[section.IDPrefix]; taken {
			l.Errorf(prefixPath, "a delivery id here could be mistaken for a duplicate from %q; "+
				"give the newer source `id_prefix: \"%s:\"`", other, name)
		}
		nameByPrefix[section.IDPrefix] = name

		l.Sources[name] = l.loadSource(path, name, section)
	}
	l.checkPaths(sections)
}

// defaultIDPrefix returns the prefix of a source that sets none. It is empty for a
// Standard Webhooks sender, and for an unknown scheme, which loadSource reports.
func defaultIDPrefix(sourceName, schemeName string) string {
	kind, err := scheme.Lookup(schemeName)
	if err != nil || kind.Standard {
		return ""
	}
	return sourceName + ":"
}

func (l *loader) loadSource(path, name string, section sourceSection) *Source {
	kind, err := scheme.Lookup(section.Scheme)
	l.Check(path+".scheme", err)
	source := &Source{
		Source: receiver.Source{
			Name:         name,
			Path:         section.Path,
			Layout:       l.loadLayout(path, section),
			AnswerProbes: section.AnswerProbes,
			IDPrefix:     section.IDPrefix,
			Gzip:         section.Gzip,
		},
		SchemeName: section.Scheme,
		Kind:       kind,
		resource:   section.Resource,
	}
	if err == nil {
		l.loadScheme(path, source, section)
		l.warnIfEventsMayMerge(path, section)
	}
	source.MaxBody = l.loadMaxBody(path+".max_body", int64(section.MaxBody), kind)
	l.loadEndpoint(path, source, section)

	if section.Ignore != "" {
		checker := l.newChecker()
		l.Check(path+".ignore", checker.Condition(section.Ignore))
		scope := plan.Scope{Vars: l.varsReadBy(checker)}
		source.Ignore = func(ev event.Event) bool {
			// If the condition cannot be evaluated, the event is kept.
			ignore, err := expr.NewScope(ev, scope, nil).Bool(section.Ignore)
			return err == nil && ignore
		}
	}
	if l.Has(path + ".fair_by") {
		source.Tenant = l.loadFairBy(path+".fair_by", section.FairBy)
	}
	if source.Bulk = section.Bulk; source.Bulk {
		l.needStore(path+".bulk", "bulk")
		if !l.opts.NoStore {
			l.Check(path+".bulk", l.opts.BulkObstacle)
		}
	}
	if section.Resource != nil {
		source.resourceVars = l.checkResource(path+".resource", section.Resource)
		// The receiver sets the resource before it stores the event, so that a wait step
		// can tell that an event for its resource is on the way.
		source.Resource = func(ev event.Event) string {
			tracked, _, _ := source.Track(ev) // The worker gets the same error later, and reports it.
			return tracked.Resource
		}
	}
	return source
}

// loadMaxBody checks the configured max_body, and returns the limit to use. Zero means
// "not set" in configured, and [receiver.DefaultMaxBody] in the result.
func (l *loader) loadMaxBody(path string, configured int64, kind scheme.Kind) int64 {
	// A body that is too large for workflow history has to be kept in the store.
	noStore := l.opts.NoStore || l.opts.SmallBodies
	if configured == 0 {
		if noStore && kind.MaxBody > plan.MaxInHistory {
			warning := l.Sprintf(path, "without a store, bodies over 1MiB are refused, and this sender can send larger ones")
			l.Warnings = append(l.Warnings, warning)
			return 0
		}
		return kind.MaxBody
	}
	switch {
	case configured > maxBodyLimit:
		l.Errorf(path, "must be at most 50MiB")
	case noStore && configured > plan.MaxInHistory:
		l.Errorf(path, "a body over 1MiB needs a store; start Perch with --store")
	}
	return configured
}

// loadFairBy returns the function that finds an event's tenant. The value is a template or a bare expression.
func (l *loader) loadFairBy(path, template string) func(event.Event) string {
	template = expr.AsTemplate(template)
	checker := l.newChecker()
	l.Check(path, checker.Template(template))
	scope := plan.Scope{Vars: l.varsReadBy(checker)}
	return func(ev event.Event) string {
		// The events for which it cannot be evaluated share the empty tenant.
		tenant, _, _ := expr.NewScope(ev, scope, nil).Text(template)
		return text.Key(tenant)
	}
}
