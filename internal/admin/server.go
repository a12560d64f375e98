package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/listen"
	"github.com/perch/perch/internal/spool"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/workflows"
)

const (
	requestTimeout = 15 * time.Second
	maxOrder       = 4 << 10
)

// Server answers operators.
type Server struct {
	// Starter holds the Temporal client and the task queue.
	Starter   workflows.Starter
	Namespace string
	// UI is the URL of the Temporal UI, if there is one.
	UI string
	// Store is nil if there is none.
	Store *store.Store
	// Spool is nil if there is none.
	Spool *spool.Spool
	// Data is the data folder, if there is one.
	Data   string
	Intake *Intake
	Node   Node
}

// Node is the process that the server is part of.
type Node interface {
	// Config is the one now serving.
	Config() *config.Config
	// Reload loads the config again; ConfigError is why that last failed.
	Reload()
	ConfigError() error
	// Ready reports why an event that came now could not be stored.
	Ready(context.Context) error
}

// Handler serves the API under /api/v1. It has no login, so it turns away
// whatever a web page could make a browser on this machine send.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/events", answer(s.list))
	mux.Handle("GET /api/v1/events/{id}", answer(s.show))
	mux.HandleFunc("GET /api/v1/events/{id}/body", s.body)
	mux.Handle("POST /api/v1/events/{id}/retry", obey(s.orSpooled(s.retry, (*spool.Spool).Retry)))
	mux.Handle("POST /api/v1/events/{id}/cancel", obey(s.orSpooled(s.cancel, (*spool.Spool).Drop)))
	mux.Handle("POST /api/v1/events/{id}/replay", obey(s.orSpooled(s.replay, nil)))
	mux.Handle("GET /api/v1/info", answer(s.info))
	mux.Handle("POST /api/v1/reload", answer(s.reload))
	mux.Handle("GET /api/v1/resources/{key...}", answer(s.status))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-store")
		if err := checkOrigin(r); err != nil {
			fail(w, r, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
	})
}

func checkOrigin(r *http.Request) error {
	// A foreign name that resolves to loopback is DNS rebinding.
	if !listen.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refuse(http.StatusForbidden, "the operator API answers only to a loopback host name")
	}
	// The standard check lets any GET through. No other site has reason to read either.
	unsafe := *r
	unsafe.Method = http.MethodPost
	if http.NewCrossOriginProtection().Check(&unsafe) != nil {
		return refuse(http.StatusForbidden, "the operator API does not answer other sites' pages")
	}
	return nil
}

func answer[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		write(w, http.StatusOK, result)
	}
}

type orderFunc func(ctx context.Context, id string, order Order) (Receipt, error)

func obey(handle orderFunc) http.HandlerFunc {
	return answer(func(r *http.Request) (Receipt, error) {
		var order Order
		decoder := json.NewDecoder(io.LimitReader(r.Body, maxOrder))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&order); err != nil && !errors.Is(err, io.EOF) {
			return Receipt{}, refuse(http.StatusBadRequest, "the body is not a valid order: %v", err)
		}
		return handle(r.Context(), r.PathValue("id"), order)
	})
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	e, ours := errors.AsType[*Error](err)
	_, absent := errors.AsType[*serviceerror.NotFound](err)
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	switch {
	case ours:
	case absent:
		e = &Error{http.StatusNotFound, "there is no event " + r.PathValue("id")}
	case invalid:
		e = &Error{http.StatusBadRequest, err.Error()}
	default:
		e = &Error{http.StatusServiceUnavailable, "Temporal or the store did not answer: " + err.Error()}
	}
	write(w, e.Status, Error{Message: text.Clean(e.Message, 1000)})
}

func write[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the caller has hung up
}
