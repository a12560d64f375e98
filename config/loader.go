package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/perch/perch/internal/input/yamlfile"
	"github.com/perch/perch/internal/plan"
)

// loader checks a decoded file and builds its Config.
//
// Its methods do not return errors. They record each problem in the embedded File and
// go on, so that one run reports all the problems. Their path argument says where a
// value is in the file, as in "handlers.notify.steps[0]".
type loader struct {
	*yamlfile.File
	*Config
	opts Options
	// vars holds the config's vars, and resolvedVars marks those whose env:NAME has been looked up.
	vars         plan.Vars
	resolvedVars map[string]bool
}

// parse decodes and checks the text of a config, and reads its secrets through secrets.
func parse(path, source string, opts Options, secrets *secrets) (*Config, error) {
	var decoded file
	l := &loader{
		File:         yamlfile.DecodeExpanded(path, source, &decoded, opts.expandUnit),
		Config:       &Config{secrets: secrets},
		opts:         opts,
		resolvedVars: map[string]bool{},
	}
	if err := l.Err(); err != nil {
		return nil, err
	}

	// The order matters, because handlers and alerts refer to sources and destinations.
	l.loadVars(decoded.Vars)
	l.loadSources(decoded.Sources)
	if !opts.skipsHandlers() {
		l.loadDestinations(decoded.Destinations)
		l.loadHandlers(decoded.Handlers)
		l.loadAlerts(decoded.Alerts)
	}
	if err := l.Err(); err != nil {
		return nil, err
	}
	secrets.redactor.compile()
	return l.Config, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,59}$`)

// checkName checks that a name is safe to use in URLs, task queue names and search attributes.
func (l *loader) checkName(path, name string) {
	if !validName.MatchString(name) {
		l.Errorf(path, "a name must be 1 to 60 letters, digits, dashes and underscores, and not begin with a dash")
	}
}

// needStore records a problem if the process has no store for the named feature.
func (l *loader) needStore(path, feature string) {
	if l.opts.NoStore {
		l.Errorf(path, "%s needs a store; start Perch with --store", feature)
	}
}

// inFileOrder returns the keys of a top-level section in the order of their lines.
// Keys on the same line are sorted by name.
func inFileOrder[T any](l *loader, section string, entries map[string]T) []string {
	keys := names(entries)
	slices.SortStableFunc(keys, func(a, b string) int {
		return cmp.Compare(l.Line(section+"."+a), l.Line(section+"."+b))
	})
	return keys
}

// names returns the keys of m in sorted order.
func names[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// warnf records a warning about the key at path.
func (l *loader) warnf(path, format string, args ...any) {
	l.Warnings = append(l.Warnings, l.Sprintf(path, format, args...))
}
