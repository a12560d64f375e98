package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv/rig"
)

const manyEventsConfig = appConfig + `  h: {on: "*", steps: [{id: post, http: {to: app, path: /post}}]}`

// proxyActions starts a proxy for the admin port, and returns its URL. It calls allow with the number
// of each action, from 1, and responds with 503 if that returns false.
func proxyActions(t *testing.T, p *rig.Perch, allow func(number int64) bool) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.Admin})
	var actions atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && !allow(actions.Add(1)) {
			http.Error(w, `{"error":"Temporal is unavailable"}`, http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// interruptAction runs a bulk command, and presses Ctrl-C during its tenth request. It checks what the
// command says, and returns the number of events that it reports as done.
func interruptAction(t *testing.T, p *rig.Perch, total int, args ...string) (done int) {
	t.Helper()
	reached, interrupted := make(chan struct{}), make(chan struct{})
	address := proxyActions(t, p, func(number int64) bool {
		if number == 10 {
			close(reached)
		}
		if number >= 10 {
			<-interrupted
		}
		return true
	})
	var stdout, stderr strings.Builder
	cmd := p.Command(append(args, "--admin", address)...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	equal(t, "starting", cmd.Start(), nil)
	<-reached
	equal(t, "interrupting", cmd.Process.Signal(os.Interrupt), nil)
	close(interrupted)
	_ = cmd.Wait() // The exit code is checked below.

	done = strings.Count(stdout.String(), "\n")
	equal(t, "the exit code", cmd.ProcessState.ExitCode(), 1)
	contains(t, stderr.String(), fmt.Sprintf("%d of %d events", done, total),
		fmt.Sprintf("stopped with %d events left: interrupted", total-done), "run the same command again")
	return done
}

func TestAnInterruptedBulkActionCanBeRunAgain(t *testing.T) {
	t.Parallel()
	const total = 50
	app, accept := refusingApp(t)
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL)
	p.Stream(t.Context(), 4, smsDeliveries(total))
	p.AwaitCount(plan.Failed, total)
	accept.Store(true)

	retry := []string{"events", "retry", "--state", "failed"}
	p.AwaitCount(plan.Done, interruptAction(t, p, total, retry...))
	p.Run(retry...)
	p.AwaitCount(plan.Done, total)
	equal(t, "calls after the retry", len(app.Calls("")), 2*total)

	for round, flags := range []string{"", "--again second"} {
		replay := strings.Fields("events replay --handler h --since 1h " + flags)
		done := interruptAction(t, p, total, replay...)
		already := fmt.Sprintf("; %d already replayed", done)
		contains(t, p.Try(append(replay, "--dry-run")...).Stderr, already)
		again := p.Try(replay...)
		equal(t, "the exit code", again.Code, 0)
		contains(t, again.Stderr, fmt.Sprintf("%d of %d events replayed", total-done, total)+already, "--again")
		p.AwaitCount(plan.Done, (2+round)*total)
		equal(t, "calls after the replay", len(app.Calls("")), (3+round)*total)
	}

	for range 2 {
		contains(t, p.Run("events", "replay", "--handler", "h", "msg_0"), "msg_0 replayed")
	}
	p.AwaitCount(plan.Done, 3*total+2)
}

func TestTheConsoleStopsABulkActionAfterAnError(t *testing.T) {
	t.Parallel()
	const total = 30
	b := newBrowser(t)
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL)
	p.Stream(t.Context(), 4, smsDeliveries(total))
	p.AwaitCount(plan.Done, total)
	var requests atomic.Int64
	console := proxyActions(t, p, func(number int64) bool {
		requests.Add(1)
		return number != 8
	})
	replayAll := func(label string) {
		b.awaitText("Replay all")
		b.press("Replay all")
		b.awaitText(fmt.Sprintf("Replay %d events?", total))
		b.fill("again", label)
		b.press(fmt.Sprintf("Replay %d events", total))
	}

	b.do(chromedp.Navigate(console + "/#/events?type=sms.sent"))
	replayAll("")
	b.awaitText("Stopped with", "Temporal is unavailable")
	done := int(requests.Load()) - 1
	b.awaitText(fmt.Sprintf("%d of %d replayed", done, total), fmt.Sprintf("Stopped with %d events left", total-done))
	b.press("Close")
	p.AwaitCount(plan.Done, total+done)

	replayAll("")
	b.awaitText(fmt.Sprintf("%d of %d replayed; %d already replayed", total-done, total, done), "Close")
	b.press("Close")
	p.AwaitCount(plan.Done, 2*total)
	replayAll("second")
	b.awaitText(fmt.Sprintf("%d of %[1]d replayed", total), "Close")
	b.press("Close")
	p.AwaitCount(plan.Done, 3*total)
	equal(t, "calls", len(app.Calls("")), 3*total)
}

func TestTheConsoleRetriesATerminatedEvent(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	app, accept := refusingApp(t)
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL)
	p.Send("msg_1", `{"type":"t"}`)
	p.Await("msg_1", plan.Failed)
	terminate(t, p, "msg_1")
	accept.Store(true)

	b.do(chromedp.Navigate("http://" + p.Admin + "/#/failures"))
	b.awaitText("(workflow)", "the workflow was terminated in Temporal: by mistake")
	b.press("Retry")
	b.awaitText("Retry 1 event?")
	b.press("Retry 1 event")
	b.awaitText("1 of 1 retried", "Nothing has failed")
	p.Await("msg_1", plan.Done)
}
