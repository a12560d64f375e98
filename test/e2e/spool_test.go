package e2e

import (
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

func spoolDepth(t *testing.T, p *rig.Perch) int64 {
	info, err := p.API.Info(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return info.Spool.Depth
}

func TestKillsDuringBurstAndSpoolDrainLoseNothing(t *testing.T) {
	t.Parallel()
	p, app := startForwarding(t, nil)
	deliveries := smsDeliveries(2000)
	p.Stream(t.Context(), 32, deliveries[:900])
	var sending sync.WaitGroup
	sending.Go(func() { p.Stream(t.Context(), 32, deliveries[900:]) })
	time.Sleep(20 * time.Millisecond)
	p.Kill()
	p.Start()
	sending.Wait()

	app.Await("", 300)
	equal(t, "still draining", spoolDepth(t, p) > 0, true)
	p.Kill()
	p.Args = append(p.Args, "--spool=off") // Events already in the spool are still started.
	p.Start()
	p.AwaitCount(plan.Done, len(deliveries))
	checkOneKeyPerEvent(t, app, deliveries)
}

func TestSpoolAcceptsEventsDuringTemporalOutage(t *testing.T) {
	t.Parallel()
	temporal := testenv.Temporal(t)
	temporal.Stop()
	p, app := startForwarding(t, nil, "--temporal", temporal.Address, "--spool=on", "--spool-size=4KiB")
	equal(t, "ready without Temporal", p.Probe("/readyz"), nil)
	deliveries := smsDeliveries(30)
	held := 0
	for p.Post(deliveries[held/2]) == 204 {
		held++
	}
	equal(t, "the depth", spoolDepth(t, p), int64(held))
	equal(t, "ready while other classes have room", p.Probe("/readyz"), nil)
	equal(t, "an event that does not fit", p.Post(rig.Delivery{ID: "large", Body: envelope("t", `"`+strings.Repeat("x", 4096)+`"`)}), 503)
	equal(t, "ready when full", p.Probe("/readyz") == nil, false)
	p.AwaitLog("the spool is full", 1)
	shown := rig.JSON[ops.Detail](p, "events", "show", "msg_0")[0]
	equal(t, "a spooled event", shown.Spooled && shown.State == plan.Running && shown.Type == "sms.sent", true)
	equal(t, "its body", p.Run("events", "show", "msg_0", "--body"), deliveries[0].Body)
	expectFailure(t, p, 1, "has not started", "events", "cancel", "msg_0")

	temporal.Start()
	p.Stream(t.Context(), 1, deliveries[held/2:])
	p.AwaitCount(plan.Done, len(deliveries))

	// The spool also takes events when Temporal hangs instead of refusing connections.
	temporal.Signal(syscall.SIGSTOP)
	p.Send("slow", `{"type":"t"}`)
	temporal.Signal(syscall.SIGCONT)
	p.Await("slow", plan.Done)
	equal(t, "calls", len(app.Calls("")), len(deliveries)+1)
}

const shortWaitConfig = appConfig + `
  h:
    on: sms.accepted
    steps:
      - {id: outcome, wait: {for: sms.delivered, timeout: 8s}}
      - {id: tell, http: {to: app, json: "${{ steps.outcome.timed_out }}"}}
`

func TestWaitDoesNotTimeOutWhileItsEventIsSpooled(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, shortWaitConfig, "APP_URL="+app.URL)
	inTime := eventSequence("a", `{"sms_id":"a"}`, "sms.accepted", "sms.delivered")
	never := eventSequence("b", `{"sms_id":"b"}`, "sms.accepted")
	p.Stream(t.Context(), 1, []rig.Delivery{inTime[0], never[0]})
	deadline := findStep(awaitStep(p, "a-0", "h/outcome", plan.Waiting), "h/outcome").Until
	p.Stream(t.Context(), 32, append(smsDeliveries(1000), inTime[1]))
	p.Stop()
	time.Sleep(time.Until(deadline))
	p.Start()
	outcomes := map[string]string{}
	for _, call := range app.Await("", 2) {
		outcomes[call.ID] = call.Body
	}
	equal(t, "timed out", outcomes, map[string]string{"a-0": "false", "b-0": "true"})
	checkHistoryReplays(t, p.Temporal, "b-0", "wait-timeout")
}

func TestWaitDoesNotTimeOutWhileItsEventIsSpooledOnAnotherNode(t *testing.T) {
	t.Parallel()
	temporal := testenv.Temporal(t)
	store := testenv.Postgres(t)
	app := rig.NewApp(t, nil)
	settings := []string{"APP_URL=" + app.URL, "PERCH_STORE=" + store.URL, "PERCH_TEMPORAL=" + temporal.Address}
	rig.Serve(t, shortWaitConfig, append(settings, "PERCH_ROLE=worker")...)
	front := rig.Serve(t, shortWaitConfig, append(settings, "PERCH_ROLE=receiver", "PERCH_SPOOL=on")...)
	events := eventSequence("a", `{"sms_id":"a"}`, "sms.accepted", "sms.delivered")
	front.Stream(t.Context(), 1, events[:1])
	awaitStep(front, "a-0", "h/outcome", plan.Waiting)
	temporal.Kill()
	front.Stream(t.Context(), 1, events[1:])
	front.Kill()
	temporal.Start()

	watcher := rig.Serve(t, shortWaitConfig, append(settings, "PERCH_ROLE=receiver")...)
	delayed := watcher.AwaitDetail("a-0", func(d ops.Detail) bool { return strings.HasPrefix(d.Note, "delayed") })
	contains(t, delayed.Note, "may still be in the spool")
	front.Start()
	equal(t, "timed out", app.Await("", 1)[0].Body, "false")
}

func TestEventRejectedByTemporalIsDeadLettered(t *testing.T) {
	t.Parallel()
	temporal := testenv.Temporal(t, "limit.blobSize.warn=8000", "limit.blobSize.error=8000")
	p, _ := startForwarding(t, nil, "--temporal", temporal.Address, "--spool=on")
	p.Send("large", envelope("t", `"`+strings.Repeat("x", 9000)+`"`))
	p.Send("small", `{"type":"t"}`)
	p.Await("small", plan.Done)
	contains(t, p.Await("large", plan.Failed).Note, "dead-lettered in the spool", "exceeds limit")
	contains(t, p.Run("events", "list", "--state=failed", "--type=t"), "large")
	contains(t, p.Run("failures"), "dead-lettered in the spool")
	expectFailure(t, p, 1, "events that Temporal refused: 1", "doctor")

	p.Run("events", "retry", "--state=failed")
	p.AwaitLog("it is dead-lettered", 2)
	p.Stop()
	contains(t, p.Output(), "the spool still holds events", "dead_lettered=1")
	p.Start()
	p.Run("events", "cancel", "large")
	expectFailure(t, p, 1, "there is no event large", "events", "show", "large")
}
