package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv/rig"
)

const stopConfig = birdSource + `
destinations:
  app: {http: {url: env:APP_URL}}
  paused: {http: {url: env:APP_URL}}
handlers:
`

// stoppableHandler returns a handler for the text message of the same name, which ends with a call to /after.
func stoppableHandler(name, steps string) string {
	return fmt.Sprintf(`
  %s:
    on: sms.accepted
    if: event.data.sms_id == '%[1]s'
    cancel_on: [{for: sms.delivered}]
    steps: [%s, {id: after, http: {to: app, path: /after}}]
    on_failure: [{id: alarm, http: {to: app, path: /alarm}}]
`, name, steps)
}

func sendSMSEvent(p *rig.Perch, name, eventType string) {
	p.Send(name+"-"+eventType, envelope("sms."+eventType, fmt.Sprintf(`{"sms_id":%q}`, name)))
}

func TestCancelOnStopsAHandlerWhereverItIs(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, store string) {
		release := make(chan struct{})
		aborted := make(chan string, 2)
		app := rig.NewApp(t, func(w http.ResponseWriter, r *http.Request, call rig.Call) {
			switch call.Path {
			case "/busy":
				w.WriteHeader(http.StatusServiceUnavailable)
			case "/gone":
				w.WriteHeader(http.StatusGone)
			case "/slow":
				select {
				case <-release:
				case <-r.Context().Done():
					aborted <- call.ID
				}
			}
		})
		const slow = `{id: s, http: {to: app, path: /slow}, timeout: 5m}`
		places := []struct {
			name, steps   string
			before, after plan.State
		}{
			{"asleep", `{id: s, sleep: 1h}`, plan.Waiting, plan.Stopped},
			{"waiting", `{id: s, wait: {for: sms.failed, timeout: 1h}}`, plan.Waiting, plan.Stopped},
			{"retrying", `{id: s, http: {to: app, path: /busy}, retry: {wait: 200ms, max_wait: 200ms}}`, plan.Retrying, plan.Stopped},
			{"queued", `{id: s, http: {to: paused, path: /queued}}`, plan.Running, plan.Stopped},
			{"failed", `{id: s, http: {to: app, path: /gone}}`, plan.Failed, plan.Failed},
			{"looping", `{id: s, for_each: [1, 2, 3], steps: [{id: i, http: {to: app, path: /busy}}]}`, plan.Retrying, plan.Stopped},
			{"calling", slow, plan.Running, plan.Done},
		}
		config := stopConfig + stoppableHandler("canceled", slow)
		for _, place := range places {
			config += stoppableHandler(place.name, place.steps)
		}
		p := rig.Serve(t, config, "APP_URL="+app.URL, store)
		p.Run("pause", "paused")
		sendSMSEvent(p, "canceled", "accepted")
		for _, place := range places {
			sendSMSEvent(p, place.name, "accepted")
		}
		for _, place := range places {
			awaitStep(p, place.name+"-accepted", place.name+"/s", place.before)
		}
		app.Await("/slow", 2)
		app.Await("/alarm", 1)
		for _, place := range places {
			sendSMSEvent(p, place.name, "delivered")
		}

		// An operator's cancel ends an attempt. A stop does not, even for longer than a heartbeat may be missing.
		p.Run("events", "cancel", "canceled-accepted")
		equal(t, "the call that is aborted", <-aborted, "canceled-accepted")
		time.Sleep(10 * time.Second)
		close(release)
		for _, place := range places {
			detail := p.Await(place.name+"-accepted", plan.Done)
			handler := detail.Handlers[0]
			equal(t, place.name, []plan.State{handler.State, handler.Steps[0].State}, []plan.State{plan.Stopped, place.after})
			equal(t, "the stopping event", handler.StoppedBy, &plan.StoppedBy{ID: place.name + "-delivered", Type: "sms.delivered"})
		}
		awaitFailures(t, p)
		contains(t, p.Run("events", "show", "asleep-accepted"), "asleep: stopped by asleep-delivered (sms.delivered)")
		p.Run("resume", "paused")
		time.Sleep(time.Second)
		equal(t, "later calls", []int{len(app.Calls("/after")), len(app.Calls("/queued")), len(app.Calls("/alarm")), len(aborted)}, []int{0, 0, 1, 0})
		checkHistoryReplays(t, p.Temporal, "retrying-accepted", "stopped")
		checkHistoryReplays(t, p.Temporal, plan.PartID("looping-accepted", "looping/s", 1), "stopped-part")
	})
}

func TestCancelOnSeesAnEventBehindABacklog(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, call rig.Call) {
		if call.Path == "/busy" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	p := rig.Serve(t, stopConfig+
		stoppableHandler("new", `{stop: "false"}`)+
		stoppableHandler("unstopped", `{stop: "false"}`)+
		stoppableHandler("asleep", `{id: s, sleep: 8s}`)+
		stoppableHandler("retrying", `{id: s, http: {to: app, path: /busy}, retry: {wait: 1s, max_wait: 4s}}`), "APP_URL="+app.URL)
	sendSMSEvent(p, "retrying", "accepted")
	app.Await("/busy", 3)
	sendSMSEvent(p, "asleep", "accepted")
	awaitStep(p, "asleep-accepted", "asleep/s", plan.Waiting)
	p.Stop()
	attempts := len(app.Calls("/busy"))

	// The events that stop the handlers come last, and no worker runs until the sleep and the delay are over.
	p.Env = append(p.Env, "PERCH_ROLE=receiver")
	p.Start()
	sendSMSEvent(p, "new", "accepted")
	sendSMSEvent(p, "unstopped", "accepted")
	p.Stream(t.Context(), 8, smsDeliveries(300))
	for _, name := range []string{"new", "asleep", "retrying"} {
		sendSMSEvent(p, name, "delivered")
	}
	time.Sleep(8 * time.Second)
	p.Stop()
	p.Env = append(p.Env, "PERCH_ROLE=all")
	p.Start()

	for _, name := range []string{"new", "asleep", "retrying"} {
		equal(t, name, p.Await(name+"-accepted", plan.Done).Handlers[0].State, plan.Stopped)
	}
	p.Await("unstopped-accepted", plan.Done)
	equal(t, "calls", []int{len(app.Calls("/busy")), len(app.Calls("/after"))}, []int{attempts, 1})

	b := newBrowser(t)
	b.open(p, "event?id=asleep-accepted")
	b.awaitText("stopped", "Stopped by sms.delivered asleep-delivered")
}

func TestHoursAndAComputedTimeoutOnTheRealClock(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, appConfig+`
  h:
    on: t
    steps: [{id: text, hours: {between: "00:00-00:01", zone: "${{ event.data }}"}, http: {to: app}, retry: {within: 1s}}]
  computed:
    on: sms.accepted
    steps:
      - {id: w, wait: {for: sms.delivered, timeout: "${{ timestamp(event.data.due) - now }}"}}
      - {id: tell, http: {to: app, path: /tell, json: "${{ steps.w.timed_out }}"}}
`, "APP_URL="+app.URL)
	zone := "Asia/Kathmandu"
	if now := time.Now().UTC(); now.Hour() == 18 {
		zone = "Asia/Tokyo"
	}
	p.Send("night", envelope("t", fmt.Sprintf("%q", zone)))
	location, _ := time.LoadLocation(zone)
	until := findStep(awaitStep(p, "night", "h/text", plan.Waiting), "h/text").Until
	equal(t, "the time of the attempt", until.Round(time.Second).In(location).Format(time.TimeOnly), "00:00:00")

	due := time.Now().Add(2 * time.Second)
	p.Send("due", envelope("sms.accepted", fmt.Sprintf(`{"sms_id":"s","due":%q}`, due.Format(time.RFC3339Nano))))
	call := app.Await("/tell", 1)[0]
	equal(t, "the wait timed out when it was due", call.Body == "true" && call.At.After(due), true)
	equal(t, "calls", len(app.Calls("")), 1)
	equal(t, "the step is still held", strings.Contains(p.Run("events", "show", "night"), "waiting"), true)
	checkHistoryReplays(t, p.Temporal, "night", "hours")
}

// The handler has a batch, so its condition is not stored, and each receipt wakes its group.
func TestCancelOnStopsAskingForSignalsButStillStops(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, stopConfig+`
  h:
    on: sms.accepted
    batch: {size: 1, wait: 1s}
    cancel_on: [{for: sms.delivered, if: "awaited.id == 'last'"}]
    steps:
      - {id: first, http: {to: app, path: /first, json: {}}}
      - {id: failure, wait: {for: sms.failed, timeout: 1h}}
      - {id: after, http: {to: app, path: /after, json: {}}}
`, "APP_URL="+app.URL)
	sendSMSEvent(p, "busy", "accepted")
	group := app.Await("/first", 1)[0].ID
	c := dial(t, p.Temporal)
	// growthFrom sends a receipt, and returns how many entries the group's history has gained meanwhile.
	growthFrom := func(id string) int64 {
		length := func() int64 {
			described, err := c.DescribeWorkflowExecution(t.Context(), group, "")
			equal(t, "describing the group", err, nil)
			return described.GetWorkflowExecutionInfo().GetHistoryLength()
		}
		before := length()
		p.Send(id, smsEvent("delivered", "busy"))
		p.Await(id, plan.Done)
		return length() - before
	}
	for n := 0; growthFrom(fmt.Sprint("receipt_", n)) > 0; n++ {
		if n > 500 {
			t.Fatal("every receipt adds to the history")
		}
	}
	growthFrom("last")
	sendSMSEvent(p, "busy", "failed")
	equal(t, "the handler", p.Await(group, plan.Done).Handlers[0].State, plan.Stopped)
	equal(t, "calls after the stop", len(app.Calls("/after")), 0)
	checkHistoryReplays(t, p.Temporal, group, "v3-watch-limited")
}
