package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

const htmlInjection = `<img src=x onerror=document.title='run'>`

// serveFailingShop starts a Perch with two broken destinations. Its CRM responds with 401 until fixed is set,
// and its chat service is unreachable.
func serveFailingShop(t *testing.T) (p *rig.Perch, fixed *atomic.Bool) {
	fixed = new(atomic.Bool)
	app := rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, call rig.Call) {
		if call.Path == "/contacts/block" && !fixed.Load() {
			http.Error(w, `{"error":"token expired"}`, http.StatusUnauthorized)
		}
	})
	p = rig.Serve(t, birdSource+fmt.Sprintf(`
destinations:
  app: {http: {url: %q}}
  crm: {http: {url: %[1]q}}
  chat: {http: {url: "http://%s"}}
handlers:
  tell-the-app: {on: "email.*", steps: [{id: post, http: {to: app}}]}
  block-bounces:
    on: email.bounced
    steps:
      - {id: find, http: {to: crm, method: GET}}
      - {id: block, http: {to: crm, path: /contacts/block}}
      - {id: note, http: {to: app}}
  announce-complaint: {on: email.complained, steps: [{id: post, http: {to: chat}}]}
`, app.URL, testenv.Address()))
	return p, fixed
}

// startIncident sends events that leave four failed and four retrying, one event full of HTML, and two requests
// that are refused.
func startIncident(t *testing.T, p *rig.Perch) {
	histories := [][]string{
		{"email.accepted", "email.bounced"},
		{"email.accepted", "email.delivered", "email.opened"},
		{"email.accepted", "email.delivered", "email.complained"},
	}
	var deliveries []rig.Delivery
	for n := range 12 {
		data := fmt.Sprintf(`{"email_id":"em_01k7x9q2%02d","recipient_id":"er_01k7x9q3%02[1]d",`+
			`"recipient":"reader%[1]d@example.com","metadata":{"order_id":9007199254740993}}`, n)
		types := histories[n%len(histories)]
		deliveries = append(deliveries, eventSequence(fmt.Sprint("msg_2Lq8Rv", n), data, types...)...)
	}
	p.Stream(t.Context(), 1, shuffleWithDuplicates(deliveries))
	p.Send(htmlInjection, envelope(htmlInjection, `"</pre><script>document.title='run'</script>"`))
	rig.NewSender(t, p.URL, "whsec_b3RoZXI=").Post(rig.Delivery{ID: "forged"})
	p.Post(rig.Delivery{Source: "brid", ID: "lost"})
	p.AwaitCount(plan.Failed, 4)
	p.AwaitCount(plan.Retrying, 4)
}

func TestConsoleResolvesAnIncident(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	p, fixed := serveFailingShop(t)
	b.do(chromedp.Navigate("http://" + p.Admin + "/#/events"))
	b.awaitText("No events yet")
	b.checkLayout("empty")
	b.press("Live tail")
	b.awaitText("Waiting for events")
	startIncident(t, p)
	b.awaitText("msg_2Lq8Rv11-2")

	b.press("Overview")
	b.awaitText("failing", "healthy")
	b.checkLayout("overview")
	b.press("See why, and retry")
	b.awaitText("block-bounces/block", "answered 401", "Still retrying", "connection refused")
	b.checkLayout("failures")
	b.press("4 events")
	b.awaitText("Only with the cause", "msg_2Lq8Rv0-1")
	b.press("msg_2Lq8Rv0-1")
	b.awaitText("token expired", "not begun", "the type is not email.complained", "9007199254740993", "Open in Temporal")
	b.checkLayout("event")

	// While the destination is paused, retried events wait in its queue.
	fixed.Store(true)
	b.press("Overview")
	b.awaitText("Destinations")
	b.press("Pause crm")
	b.awaitText("paused")
	b.press("Failures")
	b.awaitText("Retry all")
	b.press("Retry all")
	b.awaitText("Retry 4 events?")
	b.checkLayout("confirm")
	b.press("Retry 4 events")
	b.awaitText("4 of 4 retried", "Close")
	b.press("Close")
	p.AwaitCount(plan.Failed, 0)
	b.press("Overview")
	b.awaitText("Resume")
	b.press("Resume crm")
	b.press("Events")
	b.fill("type", "email.bounced")
	b.awaitText("Replay all")
	b.press("Done")
	b.awaitText("msg_2Lq8Rv0-1", "msg_2Lq8Rv3-1", "msg_2Lq8Rv6-1", "msg_2Lq8Rv9-1")

	b.press("Replay all")
	b.awaitText("Replay 4 events?")
	b.fill("replayed", "tell")
	b.press("Replay 4 events")
	b.awaitText("4 of 4 replayed", "Close")
	b.press("Close")
	b.press("Failures")
	b.awaitText("Still retrying")
	b.press("Cancel")
	b.awaitText("Cancel 4 events?")
	b.press("Cancel 4 events")
	b.awaitText("4 of 4 canceled", "Nothing has failed")

	p.Kill()
	b.awaitText("Perch does not answer")
}

func TestConsolePagesOnDesktopAndPhone(t *testing.T) {
	t.Parallel()
	desktop := newBrowser(t)
	phone := newBrowser(t, chromedp.Flag("blink-settings", "preferredColorScheme=0")) // 0 is the dark scheme.
	phone.do(chromedp.EmulateViewport(375, 900))
	p, _ := serveFailingShop(t)
	startIncident(t, p)
	for device, b := range map[string]browser{"desktop": desktop, "phone": phone} {
		b.do(chromedp.Navigate("http://" + p.Admin))
		equal(t, "dark", b.evaluate(`matchMedia("(prefers-color-scheme: dark)").matches`), fmt.Sprint(device == "phone"))
		b.awaitText("Destinations")
		b.checkLayout(device + "-overview")
		b.fill("q", "Reader2@example.com")
		b.awaitText("complained")
		b.checkLayout(device + "-search")
		b.press("em_01k7x9q202/er_01k7x9q302")
		b.awaitText("email.accepted", "email.complained")
		b.checkLayout(device + "-message")
		b.press("msg_2Lq8Rv2-2")
		b.awaitText("next at")
		b.checkLayout(device + "-event")
		b.press("Failures")
		b.awaitText("Still retrying")
		b.checkLayout(device + "-failures")
		b.press("Refusals")
		b.awaitText("no secret matches", "names no configured source")
		b.checkLayout(device + "-refusals")
		b.press("Events")
		b.awaitText(htmlInjection)
		b.checkLayout(device + "-events")
		b.press(htmlInjection)
		b.awaitText("<script>", "user-agent: Go-http-client")
		equal(t, "elements made by a sender", b.evaluate(`document.querySelectorAll("main img, main script").length`), "0")
		contains(t, b.evaluate(`(() => { try { document.body.innerHTML = "x" } catch (e) { return e } })()`), "TrustedHTML")
	}

	// The link leads to a run that the Temporal UI shows as text.
	// That page draws its timeline only as far as the window reaches.
	desktop.do(chromedp.EmulateViewport(1360, 1500))
	desktop.do(chromedp.Navigate(p.Await("msg_2Lq8Rv0-1", plan.Failed).URL))
	desktop.awaitText(`"type": "email.bounced"`, "reader0@example.com", "block-bounces failed: retry or cancel")
	if *screenshots != "" {
		desktop.checkLayout("temporal")
	}
}
