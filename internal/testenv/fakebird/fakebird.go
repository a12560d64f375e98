// Package fakebird stands in for Bird in tests. It follows Bird's published
// contract, and shares no code with Perch's own client. Unlike Bird, it delivers
// to plain HTTP on loopback.
package fakebird

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// APIKey is the one key that the stand-in takes.
const APIKey = "bk_us1_fakebirdtoken"

// Bird is one workspace.
type Bird struct {
	URL string

	t       testing.TB
	sending sync.WaitGroup

	mu        sync.Mutex
	serial    int
	endpoints []*Endpoint
	stored    map[string]stored // by idempotency key
	faults    map[string][]Fault
	changes   []string
	replays   int
}

type stored struct {
	request string
	answer  *httptest.ResponseRecorder
}

// Fault answers a request in Bird's place. It may call do to have the work done all the same.
type Fault func(w http.ResponseWriter, r *http.Request, do func())

// New starts a stand-in that ends with the test.
func New(t testing.TB) *Bird {
	b := &Bird{t: t, stored: map[string]stored{}, faults: map[string][]Fault{}}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /v1/webhooks": b.list, "POST /v1/webhooks": b.create, "PATCH /v1/webhooks/{id}": b.update,
		"POST /v1/webhooks/{id}/test": b.test, "POST /v1/webhooks/{id}/rotate-secret": b.rotate,
		"GET /v1/webhooks/{id}/attempts": b.attempts, "POST /v1/webhooks/{id}/replay": b.replay,
		"POST /v1/sms/messages": b.sendText,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { b.serve(w, r, handle) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		b.sending.Wait()
	})
	b.URL = server.URL
	return b
}

// Fail has the next requests that fit a pattern, such as "POST /v1/webhooks", meet these faults in turn.
func (b *Bird) Fail(pattern string, faults ...Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults[pattern] = faults
}

// Changes lists the patterns of the requests that have taken effect, except for tests.
func (b *Bird) Changes() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.changes)
}

// request is what a handler needs. Handlers run with the lock held.
type request struct {
	*http.Request
	body     []byte
	endpoint *Endpoint
}

type handler func(http.ResponseWriter, request)

func (b *Bird) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	faults := b.faults[r.Pattern]
	b.faults[r.Pattern] = faults[min(1, len(faults)):]
	b.mu.Unlock()
	if len(faults) > 0 {
		faults[0](w, r, func() { b.answer(request{Request: r, body: body}, handle) })
		return
	}
	answer := b.answer(request{Request: r, body: body}, handle)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

// answer repeats what it said to the same idempotency key, refusals too.
func (b *Bird) answer(r request, handle handler) *httptest.ResponseRecorder {
	b.mu.Lock()
	defer b.mu.Unlock()
	w, key, asked := httptest.NewRecorder(), r.Header.Get("Idempotency-Key"), r.Method+r.URL.Path+string(r.body)
	if at := slices.IndexFunc(b.endpoints, func(e *Endpoint) bool { return e.ID == r.PathValue("id") }); at >= 0 {
		r.endpoint = b.endpoints[at]
	}
	switch earlier, repeated := b.stored[key]; {
	case r.Header.Get("Authorization") != "Bearer "+APIKey:
		Refuse(w, http.StatusUnauthorized, "E00001", "InvalidKey")
	case repeated && earlier.request == asked:
		return earlier.answer
	case repeated:
		Refuse(w, http.StatusConflict, "E01005", "IdempotencyKeyReused")
	case r.PathValue("id") != "" && r.endpoint == nil:
		Refuse(w, http.StatusNotFound, "E00002", "NotFound")
	default:
		if handle(w, r); key != "" {
			b.stored[key] = stored{asked, w}
		}
		if w.Code < 300 && r.Method != http.MethodGet && r.Pattern != "POST /v1/webhooks/{id}/test" {
			b.changes = append(b.changes, r.Pattern)
		}
	}
	return w
}

// Refuse writes Bird's error envelope.
func Refuse(w http.ResponseWriter, status int, code, name string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%q,"name":%q,"message":"%[2]s.","request_id":"req_1"}}`, code, name)
}

func invalid(w http.ResponseWriter) { Refuse(w, http.StatusUnprocessableEntity, "E00003", "Invalid") }

// decode refuses an unknown field, as Bird does.
func decode[T any](w http.ResponseWriter, r request) (value T, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if ok = decoder.Decode(&value) == nil; !ok {
		invalid(w)
	}
	return value, ok
}

func reply[T any](w http.ResponseWriter, status int, value T) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

func (b *Bird) newID(prefix string) string {
	b.serial++
	return fmt.Sprintf("%s_%026d", prefix, b.serial)
}

func (b *Bird) sendText(w http.ResponseWriter, r request) {
	if text, ok := decode[struct{ To, From, Text, Category string }](w, r); ok && text.Category == "" {
		invalid(w)
	} else if ok {
		reply(w, http.StatusAccepted, map[string]string{"id": b.newID("sms")})
	}
}
