// Package config loads and checks perch.yaml. If a [Config] loads without an error,
// it is ready to use: every name refers to something, every secret has been read,
// and every expression compiles.
package config

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/perch/perch/internal/input/textfile"
	"github.com/perch/perch/internal/input/yamlfile"
	"github.com/perch/perch/internal/text/suggest"
	"github.com/perch/perch/receiver"
)

// Schema is the JSON Schema of perch.yaml, which editors use for completion and checks.
//
//go:embed perch.schema.json
var Schema string

// Config is a loaded and checked perch.yaml. It must not be changed. A reload makes a new one.
type Config struct {
	// Sources holds the sources by name.
	Sources map[string]*Source
	// Destinations holds the destinations by name.
	Destinations map[string]*Destination
	// Handlers lists the handlers in the order in which the file has them.
	Handlers []*Handler
	// Alerts is nil if the file has no alerts section.
	Alerts *Alerts
	// Warnings describe things that look wrong but may be intended. Each names its line.
	Warnings []string
	// ReadsFirstAt says that some expression uses `resource.first_at`, which takes a query of its own.
	ReadsFirstAt bool

	secrets *secrets
}

// Options say which parts of a config to load, and what the process that loads it
// supports. The zero value loads everything and allows everything.
type Options struct {
	// NoSecrets uses placeholders instead of reading env: and file: references. The
	// config can then be used for checks and tests, but not for serving.
	NoSecrets bool
	// OnlySources skips destinations, handlers and alerts, so their secrets are not needed.
	OnlySources bool
	// OnlySource is the name of the one source to load. If it is set, destinations,
	// handlers and alerts are skipped too. If no source has the name, all are loaded.
	OnlySource string
	// Unconnected allows a source's signing secrets to be missing, as they are before
	// its endpoint has been created at the sender. The config cannot then be used for serving.
	Unconnected bool
	// NoStore says that the process has no store. It rejects the features that need one:
	// wait, cancel_on, once, order, groups, resource, a refresh token, and a max_body over 1 MiB.
	NoStore bool
	// BulkObstacle says why the process cannot record events in bulk. Unless it is nil, bulk is rejected.
	BulkObstacle error
	// SmallBodies rejects a max_body over 1 MiB, but allows the other features that need
	// a store. It suits a receiver that has no store while its workers may have one.
	SmallBodies bool
	// Funcs lists the functions that go steps may name. Nil allows any name.
	Funcs []string
	// Workflows lists the workflows that workflow steps may name without giving a task
	// queue. Nil allows any name.
	Workflows []string
}

func (o Options) skipsHandlers() bool { return o.OnlySources || o.OnlySource != "" }

// Load reads and checks a config file of at most 1 MiB. The error lists each problem
// as "file:line: key: cause". The path in a file: reference is relative to the folder
// of the config file.
func Load(path string, opts Options) (*Config, error) {
	source, err := textfile.Read(path, yamlfile.MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, source, opts)
}

// Parse is like [Load], but takes the text of the config in source. It uses path only
// in messages and to resolve file: references.
func Parse(path, source string, opts Options) (*Config, error) {
	return parse(path, source, opts, newSecrets(filepath.Dir(path), opts.NoSecrets))
}

// ReceiverSources returns the sources in the form that the receiver takes, sorted by name.
func (c *Config) ReceiverSources() []receiver.Source {
	var sources []receiver.Source
	for _, name := range names(c.Sources) {
		sources = append(sources, c.Sources[name].Source)
	}
	return sources
}

// defaultSourceName is the source to use when there are several and none is named.
const defaultSourceName = "bird"

// Source returns the source with the given name. An empty name means the only source
// or, if there are several, the one named "bird".
func (c *Config) Source(name string) (*Source, error) {
	if name == "" {
		return c.defaultSource()
	}
	source := c.Sources[name]
	if source == nil {
		return nil, fmt.Errorf("the config has no source %q%s", name, suggest.Hint(name, names(c.Sources)))
	}
	return source, nil
}

func (c *Config) defaultSource() (*Source, error) {
	all := names(c.Sources)
	if len(all) == 1 {
		return c.Sources[all[0]], nil
	}
	if source := c.Sources[defaultSourceName]; source != nil {
		return source, nil
	}
	return nil, fmt.Errorf("name a source: the config has %s", strings.Join(all, ", "))
}

// Handler returns the handler with the given name, or nil if there is none.
func (c *Config) Handler(name string) *Handler {
	for _, h := range c.Handlers {
		if h.Name == name {
			return h
		}
	}
	return nil
}
