//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perch/perch/internal/testenv/rig"
)

// configTemplate is the config of every Perch in this suite. Each event takes a ticket from the app in one step,
// and shows it in the next. The app never issues the same ticket twice, so an event that shows two different
// tickets has run twice. [deployment.config] fills in the names in capitals.
const configTemplate = `
sources:
  bird: {scheme: bird, secrets: [file:secret]}
destinations: {DESTINATIONS}
handlers:
  tickets:
    on: [email.*, sms.*]
    if: "!has(event.data.job)"
    steps:
      - {id: take, http: {to: TARGET, path: /take}, retry: {max_wait: 4s}}
      - id: show
        retry: {max_wait: 4s}
        http:
          to: TARGET
          path: /show
          json: {ticket: "${{ steps.take.json.ticket }}", resource: "${{ resource.key }}", status: "${{ resource.status }}", version: "${{ resource.version }}"}
  outcomes:
    on: [sms.accepted, sms.sent]
    if: event.data.watched
    once: ${{ event.data.sms_id }}
    steps:
      - {id: outcome, wait: {for: [sms.delivered, sms.failed], timeout: 1d}}
      - {id: tell, http: {to: TARGET, path: /outcome, json: {resource: "${{ resource.key }}"}}, retry: {max_wait: 4s}}
`

// app is the destination. It logs every call, whether or not it responds with success.
type app struct {
	*rig.App
	// failing makes two calls in three get a 503.
	failing    atomic.Bool
	lastTicket atomic.Int64

	mu  sync.Mutex
	log []call
	// flowLog holds the calls of [flowHandlers], which are not in log.
	flowLog []call
	// flowSeen holds the ids of the events in flowLog.
	flowSeen map[string]bool
	// jobLog holds the calls of [jobHandlers], which are in neither.
	jobLog []call
	// handled holds the ids of the events that have shown their ticket in a successful call.
	handled map[string]bool
}

// call is one request that the app received.
type call struct {
	id, key, path, body string
	// succeeded is true if the app responded with 200.
	succeeded bool

	// These fields are decoded from the JSON body, where it has them.
	Ticket, Version  int
	Resource, Status string
	TimedOut         bool `json:"timed_out"`
}

func newApp(t *testing.T) *app {
	a := &app{handled: map[string]bool{}, flowSeen: map[string]bool{}}
	a.App = rig.NewApp(t, a.respond)
	return a
}

func (a *app) respond(w http.ResponseWriter, _ *http.Request, received rig.Call) {
	ticket := a.lastTicket.Add(1)
	c := call{
		id:        received.ID,
		key:       received.Key,
		path:      received.Path,
		body:      received.Body,
		succeeded: !a.failing.Load() || ticket%3 == 0,
	}
	_ = json.Unmarshal([]byte(received.Body), &c)

	a.mu.Lock()
	switch {
	case strings.HasPrefix(c.path, flowPathPrefix):
		a.flowLog = append(a.flowLog, c)
		for _, id := range membersOf(c) {
			a.flowSeen[id] = true
		}
	case strings.HasPrefix(c.path, jobPathPrefix):
		a.jobLog = append(a.jobLog, c)
	default:
		a.log = append(a.log, c)
	}
	if c.succeeded && c.path == "/show" {
		a.handled[c.id] = true
	}
	a.mu.Unlock()

	if !c.succeeded {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(w, `{"ticket":%d}`, ticket)
}

func (a *app) handledCount() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.handled)
}
