// Package receiver is Perch's front door: an Echo handler that verifies a
// webhook, starts its workflow, and only then acknowledges it.
package receiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// DefaultMaxBody is the body limit of a source that sets none: 1 MiB.
const DefaultMaxBody = 1 << 20

// storeTimeout leaves time to answer 503 before a sender gives up at 10 s.
const storeTimeout = 8 * time.Second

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
	// Ignore, unless nil, picks verified events to acknowledge and drop.
	Ignore func(event.Event) bool
	// Resource, unless nil, gives an event's resource in place of the scheme.
	Resource func(event.Event) string
}

// Options configure a [Receiver].
type Options struct {
	Starter Starter
	Sources []Source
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
	room     *semaphore.Weighted // bytes of large bodies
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
	r.room = semaphore.NewWeighted(roomForBodies)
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
	if err := r.receive(c, source); err != nil {
		return r.refuse(c, source.Name, err)
	}
	return c.NoContent(http.StatusNoContent)
}

func (r *Receiver) receive(c echo.Context, source Source) error {
	body, release, err := r.readBody(c, source)
	defer release()
	if err != nil {
		return err
	}
	now := time.Now()
	delivery, err := source.Scheme.Open(scheme.Request{Header: c.Request().Header, Body: body, Now: now})
	if err != nil {
		return err
	}

	// A sender that hangs up must not abandon a start half way: its workflow
	// would sit idle until the first task timed out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Request().Context()), storeTimeout)
	defer cancel()
	// Only a verified request is traced, and never as part of a trace that its sender names.
	ctx, span := otel.Tracer("perch").Start(ctx, "webhook "+source.Name, trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(now))
	defer span.End()
	for _, ev := range delivery.Events {
		ev.Source, ev.IDPrefix, ev.ReceivedAt = source.Name, source.IDPrefix, now.UTC()
		if source.Resource != nil {
			ev.Resource = source.Resource(ev)
		}
		result := Accepted
		if source.Ignore != nil && source.Ignore(ev) {
			result = Ignored
		} else if err := r.starter.Start(ctx, ev); errors.Is(err, event.ErrDuplicate) {
			result = Duplicate
		} else if err != nil {
			span.SetStatus(codes.Error, "not stored")
			return fmt.Errorf("event %s: %w", ev.WorkflowID(), err)
		}
		if span.IsRecording() {
			span.SetAttributes(attribute.String("perch.event", ev.WorkflowID()), attribute.String("perch.type", ev.Type), attribute.String("perch.result", string(result)))
		}
		r.observe(Outcome{Source: source.Name, Result: result, Fingerprint: delivery.Fingerprint, Took: time.Since(now)})
		r.log.Debug("webhook verified", "event", ev.WorkflowID(), "type", ev.Type, "result", result)
	}
	return nil
}
