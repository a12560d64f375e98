package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

const fairConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, fair_by: "${{ event.data.tenant }}"}}
destinations: {app: {http: {url: env:APP_URL}, %s}}
handlers:
  all: {on: [email.*, sms.failed], steps: [{id: post, http: {to: app}}]}
  silence:
    on: sms.sent
    steps:
      - {id: open, wait: {for: email.opened, timeout: 1s}}
      - {id: post, http: {to: app}}
`

func tenantsOpens(tenant string, count int) (deliveries []rig.Delivery) {
	for i := range count {
		id := fmt.Sprint(tenant, "_", i)
		body := envelope("email.opened", fmt.Sprintf(`{"email_id":%q,"broadcast_id":"eb_1","tenant":%q}`, id, tenant))
		deliveries = append(deliveries, rig.Delivery{ID: id, Body: body})
	}
	return deliveries
}

func TestABroadcastDelaysNoOtherClassTenantOrWait(t *testing.T) {
	t.Parallel()
	const size = 10_000
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, fmt.Sprintf(fairConfig, ""), "APP_URL="+app.URL)
	p.Stream(t.Context(), 32, tenantsOpens("<b>large</b>", size))
	// The classes must be found again in the spool's file.
	p.Kill()
	p.Start()

	others := map[string]string{
		"type":          envelope("sms.failed", `{"sms_id":"sms_1","tenant":"<b>large</b>"}`),
		"transactional": envelope("email.opened", `{"email_id":"em_1","broadcast_id":null,"tenant":"<b>large</b>"}`),
		"tenant":        tenantsOpens("small", 1)[0].Body,
		"wait":          envelope("sms.sent", `{"sms_id":"sms_2"}`),
	}
	for id, body := range others {
		p.Send(id, body)
	}
	for id := range others {
		p.Await(id, plan.Done)
	}

	class := p.Overview().Classes[0]
	equal(t, "the class", []any{class.Source, class.Type, class.Broadcast, class.Tenant}, []any{"bird", "email.opened", true, "<b>large</b>"})
	equal(t, "it has most of its events, a rate and a time", class.Depth > size/2 && class.Rate > 0 && class.SecondsLeft > 0, true)
	contains(t, p.Run("overview"), "email.opened (broadcast)", "TIME LEFT")
	metrics := scrape(t, p)
	contains(t, metrics, `perch_class_backlog{broadcast="true",source="bird",type="email.opened"}`, "perch_class_drain_rate{", "perch_class_seconds_left{")
	equal(t, "a tenant in the metrics", strings.Contains(metrics, "large</b>"), false)
	b := newBrowser(t)
	b.open(p, "overview")
	b.awaitText("Waiting in the spool", "<b>large</b>")
}

func TestTenantsTakeTurnsInADestinationsQueue(t *testing.T) {
	t.Parallel()
	const size = 200
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, fmt.Sprintf(fairConfig, "concurrency: 1, rate: 10/s"), "APP_URL="+app.URL)
	p.Run("pause", "app")
	for _, delivery := range append(tenantsOpens("large", size), tenantsOpens("small", 1)...) {
		p.Send(delivery.ID, delivery.Body)
	}
	testenv.Eventually(t, func() error {
		if queued := p.Overview().Destinations[0].Queue.Depth; queued <= size {
			return fmt.Errorf("%d steps are queued", queued)
		}
		return nil
	})
	p.Run("resume", "app")
	contains(t, strings.Join(callIDs(app.Await("", 10)[:10]), " "), "small_0")
}

func TestAFullSpoolRefusesOnlyTheLargeClass(t *testing.T) {
	t.Parallel()
	// Temporal is not there, so nothing leaves the spool.
	p := rig.New(t, "--temporal", testenv.Address(), "--spool", "on", "--spool-size", "200KiB")
	p.Env = append(p.Env, "APP_URL=http://localhost")
	p.Write("perch.yaml", strings.Split(fmt.Sprintf(fairConfig, ""), "  silence:")[0])
	p.Start()
	large := tenantsOpens("large", 1000)
	for len(large) > 0 && p.Post(large[0]) == http.StatusNoContent {
		large = large[1:]
	}
	signed := signAs(t, "bird", rig.Secret, event.Event{ID: large[0].ID, Body: []byte(large[0].Body)})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL+"/webhooks/bird", strings.NewReader(large[0].Body))
	req.Header = signed.Header
	refusal, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer refusal.Body.Close()
	equal(t, "the refusal", []any{refusal.StatusCode, refusal.Header.Get("Retry-After") != ""}, []any{http.StatusServiceUnavailable, true})

	for _, delivery := range tenantsOpens("small", 10) {
		p.Send(delivery.ID, delivery.Body)
	}
	p.Send("bounce", envelope("invented.type", `{"tenant":"large"}`))
	equal(t, "readiness", p.Probe("/readyz"), nil)
	contains(t, scrape(t, p), `perch_class_backlog{broadcast="false",source="bird",type="(others)"} 1`)
}
