package admin

import (
	"context"
	"net/http"
	"reflect"

	"github.com/perch/perch/internal/input/eventfile"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
)

// endpoint is a handler together with the types of its JSON bodies, from which openapi.json is generated.
type endpoint struct {
	http.Handler
	requestType  reflect.Type // nil if the request has no JSON body to describe
	responseType reflect.Type // nil if the response has no JSON body to describe
}

// rawEndpoint returns an endpoint whose handler writes its own response.
func rawEndpoint(serve http.HandlerFunc) endpoint {
	return endpoint{Handler: serve}
}

// jsonEndpoint returns an endpoint that responds with handle's result or error in JSON.
func jsonEndpoint[T any](handle func(*http.Request) (T, error)) endpoint {
	e := rawEndpoint(func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		if err != nil {
			writeError(w, r, err)
			return
		}
		writeJSON(w, http.StatusOK, result)
	})
	e.responseType = reflect.TypeFor[T]()
	return e
}

// actionEndpoint returns an endpoint that applies an action to the event named in the path.
func (h *handler) actionEndpoint(apply func(context.Context, string, ops.ActionRequest) (ops.ActionResult, error)) endpoint {
	e := jsonEndpoint(func(r *http.Request) (ops.ActionResult, error) {
		req, err := parseRequest[ops.ActionRequest](r.Body)
		if err != nil {
			return ops.ActionResult{}, err
		}
		return ops.WithEventID(r.Context(), h.service, r.PathValue("id"), func(ctx context.Context, id string) (ops.ActionResult, error) {
			return apply(ctx, id, req)
		})
	})
	e.requestType = reflect.TypeFor[ops.ActionRequest]()
	return e
}

func (h *handler) listEvents(r *http.Request) (ops.Page, error) {
	query := r.URL.Query()
	filter, err := parseFilter(query)
	if err != nil {
		return ops.Page{}, err
	}
	return h.service.ListEvents(r.Context(), filter, parseLimit(query, defaultPageSize), query.Get("cursor"))
}

func (h *handler) countEvents(r *http.Request) (ops.Count, error) {
	filter, err := parseFilter(r.URL.Query())
	if err != nil {
		return ops.Count{}, err
	}
	return h.service.CountEvents(r.Context(), filter)
}

func (h *handler) showEvent(r *http.Request) (ops.Detail, error) {
	return ops.WithEventID(r.Context(), h.service, r.PathValue("id"), h.service.EventDetail)
}

// serveEventBody responds with the exact bytes that the sender posted.
func (h *handler) serveEventBody(w http.ResponseWriter, r *http.Request) {
	ev, err := ops.WithEventID(r.Context(), h.service, r.PathValue("id"), h.service.ReadEvent)
	if err != nil {
		writeError(w, r, err)
		return
	}
	// This content type, together with the nosniff header, keeps a browser from rendering the body.
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(ev.Body) // This fails only if the client has disconnected.
}

func (h *handler) eventRequest(r *http.Request) (ops.Request, error) {
	return ops.WithEventID(r.Context(), h.service, r.PathValue("id"), h.service.EventRequest)
}

func (h *handler) exportEvent(r *http.Request) (eventfile.Record, error) {
	if plan.IsGroupID(r.PathValue("id")) {
		return eventfile.Record{}, ops.Errorf(http.StatusConflict, "a group cannot be exported; export its events, which `perch events show` lists")
	}
	ev, err := ops.WithEventID(r.Context(), h.service, r.PathValue("id"), h.service.ReadEvent)
	if err != nil {
		return eventfile.Record{}, err
	}
	return eventfile.RecordOf(ev), nil
}

func (h *handler) listFailures(r *http.Request) (ops.Failures, error) {
	return h.service.Failures(r.Context())
}

func (h *handler) showFlow(r *http.Request) (ops.Flow, error) {
	query := r.URL.Query()
	return h.service.Flow(r.Context(), query.Get("handler"), parseLimit(query, defaultPageSize))
}

func (h *handler) listRefusals(r *http.Request) (ops.Refusals, error) {
	return h.service.Refusals(r.Context()), nil
}

func (h *handler) showResource(r *http.Request) (ops.Status, error) {
	query := r.URL.Query()
	return h.service.Status(r.Context(), r.PathValue("key"), query.Get("source"), parseLimit(query, defaultTimelineLimit))
}

func (h *handler) showOverview(r *http.Request) (ops.Overview, error) {
	span, err := parseSpan(r.URL.Query())
	if err != nil {
		return ops.Overview{}, err
	}
	return h.service.Overview(r.Context(), span), nil
}

func (h *handler) pauseDestination(r *http.Request) (ops.DestinationHealth, error) {
	return h.service.SetPaused(r.Context(), r.PathValue("name"), true)
}

func (h *handler) resumeDestination(r *http.Request) (ops.DestinationHealth, error) {
	return h.service.SetPaused(r.Context(), r.PathValue("name"), false)
}

func (h *handler) showInfo(r *http.Request) (ops.Info, error) {
	return h.service.Info(r.Context()), nil
}

func (h *handler) reloadConfig(r *http.Request) (ops.Info, error) {
	return h.service.Reload(r.Context())
}
