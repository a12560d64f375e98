package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

const breakerConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET}}
destinations:
  app: {http: {url: env:APP_URL}, concurrency: 5, breaker: %s}
  other: {http: {url: env:OTHER_URL}}
alerts: {to: other, path: /alerts, every: 1s}
handlers:
  all: {on: sms.sent, steps: [{id: post, http: {to: app}, retry: {wait: 1s, max_wait: 1s}}]}
  brief: {on: sms.failed, steps: [{id: post, http: {to: app}, retry: {within: 3s}}]}
  fallback:
    on: sms.rejected
    steps: [{id: post, http: {to: app, path: /limited}, retry: {attempts: 2, wait: 1s}}]
    on_failure: [{id: tell, http: {to: other, path: /fallback}}]
`

// newAnsweringApp returns an app that gives every call the current status.
func newAnsweringApp(t *testing.T, first int) (*rig.App, *atomic.Int64) {
	var status atomic.Int64
	status.Store(int64(first))
	return rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, _ rig.Call) { w.WriteHeader(int(status.Load())) }), &status
}

func TestTheBreakerSparesAnAppThatIsDown(t *testing.T) {
	t.Parallel()
	const events = 300
	app, status := newAnsweringApp(t, http.StatusServiceUnavailable)
	other := rig.NewApp(t, nil)
	p := rig.Serve(t, fmt.Sprintf(breakerConfig, "on"), "APP_URL="+app.URL, "OTHER_URL="+other.URL)
	deliveries := smsDeliveries(events)
	p.Stream(t.Context(), 8, deliveries)
	awaitExactProblems(t, p, "outage app")

	p.Send("brief", smsEvent("failed", "sms_brief"))
	p.Send("limited", smsEvent("rejected", "sms_limited"))
	p.Await("brief", plan.Failed)
	other.Await("/fallback", 1)
	equal(t, "the attempts of the step that bypasses", len(app.Calls("/limited")), 2)
	equal(t, "most events have made no call", len(app.Calls("")) < events/2, true)

	contains(t, p.Run("failures"), "outage", "queued for app", "503")
	contains(t, p.Run("overview"), "Down")
	p.AwaitDetail(deliveries[events-1].ID, func(d ops.Detail) bool { return d.Note == "waiting for a destination that is down: app" })
	awaitMetric(t, p, `perch_destination_breaker_open{destination="app"} 1`)
	testenv.Eventually(t, func() error {
		if !slices.ContainsFunc(other.Calls("/alerts"), func(c rig.Call) bool { return strings.Contains(c.Body, `"kind":"outage"`) }) {
			return errors.New("no alert names the outage")
		}
		return nil
	})
	b := newBrowser(t)
	b.open(p, "failures")
	b.awaitText("app is down")

	status.Store(http.StatusOK)
	p.AwaitCount(plan.Done, events)
	checkOneKeyPerEvent(t, app, deliveries)
	awaitExactProblems(t, p)
}

func TestTheBreakerStaysClosed(t *testing.T) {
	t.Parallel()
	const events = 60
	for name, c := range map[string]struct {
		setting string
		status  int
	}{
		"if it is off":              {"off", http.StatusServiceUnavailable},
		"if the app itself answers": {"on", http.StatusInternalServerError},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			app, _ := newAnsweringApp(t, c.status)
			p := rig.Serve(t, fmt.Sprintf(breakerConfig, c.setting), "APP_URL="+app.URL, "OTHER_URL="+rig.NewApp(t, nil).URL)
			p.Stream(t.Context(), 8, smsDeliveries(events))
			app.Await("", 3*events)
			equal(t, "the outages", len(rig.JSON[ops.Failures](p, "failures")[0].Outages), 0)
		})
	}
}
