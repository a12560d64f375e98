//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// switchBulk turns bulk on or off in every node's config. Nothing needs to be undone.
func (d *deployment) switchBulk() (undo func()) {
	d.isBulk = !d.isBulk
	d.writeAndReload("perch.yaml", d.config(0))
	return func() {}
}

const broadcastConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, bulk: true}}
destinations: {app: {http: {url: env:APP_URL}}}
handlers:
  opens:
    on: email.opened
    batch: {size: 100, wait: 2s}
    steps: [{id: post, http: {to: app, json: "${{ events.map(e, e.id) }}"}, retry: &retry {max_wait: 2s}}]
  bounces:
    on: email.bounced
    steps: [{id: post, http: {to: app, json: ["${{ event.id }}"]}, retry: *retry}]
`

// broadcastApp notes the idempotency keys under which each event has been handled.
type broadcastApp struct {
	isDown atomic.Bool
	mu     sync.Mutex
	keys   sets
}

func (a *broadcastApp) answer(w http.ResponseWriter, _ *http.Request, call rig.Call) {
	if a.isDown.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	var ids []string
	_ = json.Unmarshal([]byte(call.Body), &ids) // A body that is not a list leaves its events unhandled.
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		a.keys.add(id, call.Key)
	}
}

func (a *broadcastApp) awaitHandled(t *testing.T, count int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.keys) < count {
			return fmt.Errorf("%d of %d events are handled", len(a.keys), count)
		}
		return nil
	})
}

// broadcast returns opens, with a bounce after every 99.
func broadcast(name string, count int) (deliveries []rig.Delivery) {
	for i := range count {
		eventType := "email.opened"
		if i%100 == 99 {
			eventType = "email.bounced"
		}
		id := fmt.Sprint(name, i)
		body := fmt.Sprintf(`{"type":%q,"data":{"email_id":"em_%s","recipient_id":"er_%d","broadcast_id":"eb_1"}}`, eventType, name, i)
		deliveries = append(deliveries, rig.Delivery{ID: id, Body: body})
	}
	return deliveries
}

func TestKillsDuringABroadcastLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const size = 6000
	app := &broadcastApp{keys: sets{}}
	p := rig.Serve(t, broadcastConfig, "APP_URL="+rig.NewApp(t, app.answer).URL)
	killWhen := func(what string, isTime func() bool) {
		testenv.Eventually(t, func() error {
			if !isTime() {
				return fmt.Errorf("still waiting for %s", what)
			}
			return nil
		})
		p.Kill()
		p.Start()
	}
	isSpooling := func() bool {
		info, err := p.API.Info(t.Context())
		return err == nil && info.Spool.Depth > 0
	}

	// While requests arrive, the bulk drain is at work too.
	var sending sync.WaitGroup
	sent := make(chan struct{})
	sending.Go(func() {
		defer close(sent)
		p.Stream(t.Context(), 8, broadcast("first", size))
	})
	hasEnded := func() bool {
		select {
		case <-sent:
			return true
		default:
			return false
		}
	}
	for range 3 {
		killWhen("intake", func() bool { return isSpooling() || hasEnded() })
	}
	sending.Wait()
	app.awaitHandled(t, size)

	// The events pile up without bulk, and are then drained with it. Each has been sent before, or is sent twice.
	app.isDown.Store(true)
	p.Reload(strings.Replace(broadcastConfig, "bulk: true", "bulk: false", 1))
	p.Stream(t.Context(), 32, slices.Concat(broadcast("second", size), broadcast("first", size/10), broadcast("second", size/10)))
	p.Kill()
	p.Write("perch.yaml", broadcastConfig)
	p.Start()
	p.Kill()
	p.Start()
	killWhen("an open breaker", func() bool {
		failures, err := p.API.Failures(t.Context())
		return err == nil && len(failures.Outages) > 0
	})

	app.isDown.Store(false)
	app.awaitHandled(t, 2*size)
	p.AwaitCount(plan.Running, 0)
	app.mu.Lock()
	defer app.mu.Unlock()
	if doubled := app.keys.withSeveralMembers(); len(doubled) > 0 || len(app.keys) != 2*size {
		t.Errorf("%d events were handled, and these under several keys: %v", len(app.keys), doubled)
	}
}
