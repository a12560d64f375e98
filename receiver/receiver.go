// Package receiver is Perch's front door: an Echo handler that verifies a
// webhook, starts its workflow, and only then acknowledges it.
package receiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"sync/atomic"

	"github.com/labstack/echo/v4"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// DefaultMaxBody is the body limit of a source that sets none: 1 MiB.
const DefaultMaxBody = 1 << 20

// Starter makes an event durable. workflows.Starter is the usual one.
type Starter interface {
	// Start returns nil or [event.ErrDuplicate] only if the event is on disk.
	Start(context.Context, event.Event) error
}

// Source is one sender's endpoint, served at /webhooks/<Name>.
type Source struct {
	Name   string
	Scheme scheme.Scheme
	// IDPrefix keeps this source's delivery ids apart from those of others.
	// It is empty or ends in its only colon, and no two sources share one.
	IDPrefix string
	// MaxBody caps one request, in bytes. A larger one is answered with 413.
	// Zero means [DefaultMaxBody].
	MaxBody int64
	// Gzip takes requests with that Content-Encoding. MaxBody then limits the inflated size too.
	Gzip bool
	// Ignore, unless nil, picks verified events to acknowledge and drop.
	Ignore func(event.Event) bool
	// Resource, unless nil, gives an event's resource in place of the scheme.
	Resource func(event.Event) string
}

// Options configure a [Receiver].
type Options struct {
	Starter Starter
	Sources []Source
	// Claims, unless nil, shares with other receivers which [scheme.Token] came with which event.
	Claims Claims
	// Logger gets the cause of each refusal. Nil means [slog.Default].
	Logger *slog.Logger
	// Observe, unless nil, hears what became of each event and each refused
	// request. It is called before the answer, so it must be quick.
	Observe func(Outcome)
}

// Receiver answers senders. Mount it in an Echo server with [Receiver.Mount],
// or use it as an [http.Handler] for paths under /webhooks/.
type Receiver struct {
	starter  Starter
	observe  func(Outcome)
	sources  atomic.Pointer[map[string]Source]
	log      *slog.Logger
	refusals *refusalLog
	router   *echo.Echo
	tokens   tokens
	room     *room
}

// New returns a receiver, or an error if the sources could confuse their events.
func New(opts Options) (*Receiver, error) {
	if opts.Starter == nil {
		return nil, errors.New("receiver: Options.Starter is required")
	}
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	if opts.Observe == nil {
		opts.Observe = func(Outcome) {}
	}
	r := &Receiver{starter: opts.Starter, observe: opts.Observe, log: opts.Logger, refusals: newRefusalLog(opts.Logger), router: echo.New()}
	r.room, r.tokens = newRoom(), newTokens(opts.Claims)
	r.Mount(r.router)
	return r, r.SetSources(opts.Sources)
}

// SetSources replaces the sources while serving. On error the old ones stay.
func (r *Receiver) SetSources(sources []Source) error {
	byName, byPrefix := map[string]Source{}, map[string]string{}
	for _, s := range sources {
		if _, taken := byName[s.Name]; taken || s.Name == "" || s.Scheme == nil {
			return fmt.Errorf("receiver: source %q needs a scheme and a name of its own", s.Name)
		}
		if err := event.CheckPrefix(s.IDPrefix); err != nil {
			return fmt.Errorf("receiver: source %q: %w", s.Name, err)
		}
		if other, taken := byPrefix[s.IDPrefix]; taken {
			return fmt.Errorf("receiver: sources %q and %q need different id prefixes", other, s.Name)
		}
		if s.MaxBody == 0 {
			s.MaxBody = DefaultMaxBody
		}
		byName[s.Name], byPrefix[s.IDPrefix] = s, s.Name
	}
	r.sources.Store(&byName)
	return nil
}

// Router is an [*echo.Echo] or an [*echo.Group].
type Router interface {
	Any(path string, handler echo.HandlerFunc, middleware ...echo.MiddlewareFunc) []*echo.Route
}

// Mount adds /webhooks/<source> to the router. A trailing slash is the same
// route, because senders do not follow redirects. Middleware in front of it
// must leave the request body unread.
func (r *Receiver) Mount(router Router) {
	router.Any("/webhooks/:source", r.handle)
	router.Any("/webhooks/:source/", r.handle)
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.router.ServeHTTP(w, req)
}

func (r *Receiver) handle(c echo.Context) error {
	source, known := (*r.sources.Load())[c.Param("source")]
	if !known {
		return r.refuse(c, "", errNoSuchSource)
	}
	reply, err := r.receive(c, source)
	switch {
	case err != nil:
		return r.refuse(c, source.Name, err)
	case reply == nil:
		return c.NoContent(http.StatusNoContent)
	}
	maps.Copy(c.Response().Header(), reply.Header)
	c.Response().Header().Set("X-Content-Type-Options", "nosniff")
	c.Response().WriteHeader(http.StatusOK)
	_, _ = c.Response().Write(reply.Body) // the sender has hung up, and will try again
	return nil
}

func (r *Receiver) receive(c echo.Context, source Source) (*scheme.Reply, error) {
	held := share{room: r.room}
	defer held.release()
	request, err := read(c, source, &held)
	if err != nil {
		return nil, err
	}
	delivery, err := source.Scheme.Open(request)
	if err != nil {
		return nil, err
	}
	return delivery.Reply, r.deliver(c.Request().Context(), source, delivery, request.Now)
}
