package receiver

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// DefaultMaxBody is the body size limit of a source that does not set one: 1 MiB.
const DefaultMaxBody = 1 << 20

// Source is the endpoint that one sender posts its webhooks to.
type Source struct {
	// Name identifies the source, which is served at /webhooks/<Name>. It is required.
	Name string
	// Path is a second path at which the source is served, such as one that a sender already
	// has. It may be empty. [Receiver.ServeHTTP] serves it, and [Receiver.Mount] does not.
	Path string
	// Scheme verifies the sender's signature and extracts the events. It is required.
	Scheme scheme.Scheme
	// Layout says where the sender's ids and types are, if the scheme does not know, and which headers to keep.
	Layout scheme.Layout
	// AnswerProbes gives GET and HEAD requests status 200. They store nothing.
	AnswerProbes bool
	// AwaitingSecret says that the scheme does not have the sender's real secret yet. A request
	// that fails verification then gets 503 in place of 401, so that the sender tries again.
	AwaitingSecret bool
	// IDPrefix is put before the sender's delivery id to form the workflow id, so that
	// the same id from two senders is not taken for a duplicate. It is either empty, or
	// ends in a colon and contains no other. No two sources may have the same prefix.
	IDPrefix string
	// MaxBody is the size limit of a request body, in bytes. A larger body gets 413.
	// Zero means [DefaultMaxBody].
	MaxBody int64
	// Gzip allows requests with "Content-Encoding: gzip", which otherwise get 415.
	// MaxBody then limits both the compressed and the decompressed size.
	Gzip bool
	// Ignore reports whether a verified event should be acknowledged without being
	// stored. If it is nil, every event is stored.
	Ignore func(event.Event) bool
	// Resource returns the key of the thing that an event is about, such as an order.
	// If it is nil, the event keeps the resource that the scheme found.
	Resource func(event.Event) string
	// Tenant returns an event's tenant. In a backlog, tenants take turns. It may be nil.
	Tenant func(event.Event) string
}

// sourceIndex finds sources. It is replaced whole and never changed.
type sourceIndex struct {
	byName, byPath map[string]Source
}

// webhooksPrefix starts the path that each source has by its name.
const webhooksPrefix = "/webhooks/"

var validPath = regexp.MustCompile(`^(/[A-Za-z0-9._~@+=,-]*)+$`)

// CheckPath returns an error unless a path may be a [Source.Path].
func CheckPath(path string) error {
	if !validPath.MatchString(path) || strings.Contains(path, "//") {
		return errors.New("must be a path alone, such as /api/webhooks, with no host, query, escapes or patterns")
	}
	return nil
}

// pathKey makes a path with a trailing slash equal to the one without it.
func pathKey(path string) string { return strings.TrimSuffix(path, "/") + "/" }

// SetSources replaces all sources, and may be called while requests are being served.
// Each source needs a scheme, a unique name, a valid, unique IDPrefix, and no path of another source.
// If one is invalid, SetSources returns an error and the old sources stay in use.
func (r *Receiver) SetSources(sources []Source) error {
	byName := map[string]Source{}
	nameByPrefix := map[string]string{}
	for _, source := range sources {
		_, nameTaken := byName[source.Name]
		if nameTaken || source.Name == "" || source.Scheme == nil {
			return fmt.Errorf("receiver: source %q needs a scheme and a unique name", source.Name)
		}
		if err := event.CheckPrefix(source.IDPrefix); err != nil {
			return fmt.Errorf("receiver: source %q: %w", source.Name, err)
		}
		if other, taken := nameByPrefix[source.IDPrefix]; taken {
			return fmt.Errorf("receiver: sources %q and %q need different id prefixes", other, source.Name)
		}
		if source.MaxBody == 0 {
			source.MaxBody = DefaultMaxBody
		}
		byName[source.Name] = source
		nameByPrefix[source.IDPrefix] = source.Name
	}
	byPath, err := indexPaths(byName)
	if err != nil {
		return err
	}
	r.sources.Store(&sourceIndex{byName: byName, byPath: byPath})
	return nil
}

// indexPaths returns the sources that have a Path, by its [pathKey].
func indexPaths(byName map[string]Source) (map[string]Source, error) {
	byPath := map[string]Source{}
	for _, source := range byName {
		if source.Path == "" {
			continue
		}
		if err := CheckPath(source.Path); err != nil {
			return nil, fmt.Errorf("receiver: the path of source %q %w", source.Name, err)
		}
		other, taken := byPath[pathKey(source.Path)]
		if name, isNamed := strings.CutPrefix(pathKey(source.Path), webhooksPrefix); isNamed && !taken {
			other, taken = byName[strings.TrimSuffix(name, "/")]
		}
		if taken && other.Name != source.Name {
			return nil, fmt.Errorf("receiver: sources %q and %q need different paths", other.Name, source.Name)
		}
		byPath[pathKey(source.Path)] = source
	}
	return byPath, nil
}
