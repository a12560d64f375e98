package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/report"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// checkFolderLacks searches the bytes of every file in the data folder, in any letter case.
func checkFolderLacks(t *testing.T, p *rig.Perch, values ...string) {
	t.Helper()
	files, _ := filepath.Glob(dataFile(p, "*"))
	equal(t, "the folder has files", len(files) > 0, true)
	for _, file := range files {
		content, _ := os.ReadFile(file)
		content = bytes.ToLower(content)
		for _, value := range values {
			if at := bytes.Index(content, []byte(strings.ToLower(value))); at >= 0 {
				t.Errorf("%s holds %s: %q", filepath.Base(file), value, content[max(at-100, 0):min(at+100, len(content))])
			}
		}
	}
}

func erasedIDs(events []ops.ErasedEvent) (ids []string) {
	for _, ev := range events {
		ids = append(ids, ev.ID)
	}
	return slices.Sorted(slices.Values(ids))
}

func emailEvent(status, email, address string) string {
	return envelope("email."+status, fmt.Sprintf(`{"email_id":%q,"recipient_id":"er_%x","recipient":%q}`, email, len(address), address))
}

const erasureConfig = `
sources:
  bird: {scheme: bird, max_body: 2MiB, secrets: [env:BIRD_WEBHOOK_SECRET]}
destinations:
  app: {http: {url: env:APP_URL}}
handlers:
  post: {on: [email.delivered, note], steps: [{id: post, http: {to: app, path: /post}}]}
  welcome: {on: email.bounced, once: "${{ event.data.recipient }}", steps: [{id: post, http: {to: app, path: /post}}]}
  loop:
    on: order
    steps:
      - id: lines
        for_each: ${{ event.data.lines }}
        steps: [{id: post, http: {to: app, path: /post, json: "${{ item }}"}}]
      - {id: child, workflow: {name: echo, task_queue: mine}}
  sleep: {on: slow, steps: [{id: nap, sleep: 1h}]}
  await:
    on: email.scheduled
    steps:
      - {id: outcome, wait: {for: [email.bounced], timeout: 1h}}
      - {id: post, http: {to: app, path: /post, json: "${{ steps.outcome.event.data.recipient }}"}}
  look-up:
    on: look-up
    steps:
      - {id: get, http: {to: app, path: /customer}}
      - {id: post, http: {to: app, path: /post, json: "${{ size(steps.get.json) }}"}}
`

func TestErasureLeavesNoTraceOfOnePerson(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, store string) {
		app := rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, call rig.Call) {
			if call.Path == "/customer" {
				_, _ = io.WriteString(w, `{"email":"ana@example.com"}`)
			}
		})
		p := rig.Serve(t, erasureConfig, store, "APP_URL="+app.URL)
		startGoWorker(t, p.Temporal, "mine", "echo", func(_ workflow.Context, input any) (any, error) { return input, nil })
		p.Send("waiter", envelope("email.scheduled", `{"email_id":"em_1"}`))
		hers := map[string]string{
			"bounce":                emailEvent("bounced", "em_1", "Ana@Example.com"),
			"escaped":               envelope("note", `{"text":"Write to Ana \u003cANA\u0040example.com\u003e."}`),
			"form":                  "type=note&from=ana%40example.com",
			"large":                 envelope("note", `{"pad":"`+strings.Repeat("x", 1<<20)+`","by":"ana@example.com"}`),
			"order":                 envelope("order", `{"lines":["ana@example.com","b"]}`),
			"id-of.ana@example.com": envelope("note", `{"by":"ana@example.com"}`),
		}
		for id, body := range hers {
			p.Send(id, body)
		}
		p.Send("sleeping", envelope("slow", `{"to":"ana@example.com"}`))
		p.Send("looked-up", envelope("look-up", "{}"))
		p.Send("same-email", emailEvent("delivered", "em_1", "bo@example.com"))
		p.Send("longer", emailEvent("delivered", "em_2", "ana@example.community"))
		p.AwaitCount(plan.Done, 10)
		p.Run("events", "replay", "escaped", "--handler", "post")
		p.AwaitCount(plan.Done, 11)

		expectFailure(t, p, 2, "--yes", "erase", "ana@example.com")
		preview := rig.JSON[ops.Erasure](p, "erase", "Ana <ana@example.com>", "--dry-run")[0]
		equal(t, "the preview", erasedIDs(preview.Erased), []string{"bounce", "escaped", "form", "id-of.ana@example.com", "large", "looked-up", "order"})
		equal(t, "what it would leave", erasedIDs(preview.Left), []string{"sleeping"})
		equal(t, "the waiter's output and attempt", preview.Copies, 2)
		p.AwaitCount(plan.Done, 11)

		expectFailure(t, p, 1, "add --cancel", "erase", "ana@example.com", "--yes")
		p.Await("sleeping", plan.Running)
		equal(t, "the rest", erasedIDs(rig.JSON[ops.Erasure](p, "erase", "ana@example.com", "--yes", "--cancel")[0].Erased), []string{"sleeping"})

		calls := len(app.Calls(""))
		for id, body := range hers {
			p.Send(id, body)
		}
		p.Send("later", emailEvent("delivered", "em_3", "bo@example.com"))
		p.Await("later", plan.Done)
		equal(t, "calls after the resend", len(app.Calls("")), calls+1)

		listed, err := dial(t, p.Temporal).ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "TaskQueue IN ('perch', 'mine')"})
		equal(t, "listing", err, nil)
		var kept []string
		for _, run := range listed.GetExecutions() {
			kept = append(kept, run.GetExecution().GetWorkflowId())
		}
		equal(t, "the workflows", slices.Sorted(slices.Values(kept)), []string{"later", "longer", "same-email", "waiter"})
		equal(t, "her address is in the waiter's history", bytes.Contains(bytes.ToLower(rawHistory(t, p, "waiter")), []byte("ana@")), false)
		equal(t, "found", foundEvents(p, "ana@example.com"), nil)
		equal(t, "found by handler", idsOf(rig.JSON[ops.Event](p, "events", "list", "--handler", "await")), []string{"waiter"})
		contains(t, p.Run("status", "em_1"), "bo@example.com", "delivered")
		email := rig.JSON[report.Report](p, "report")[0].Channels[0]
		equal(t, "sent and bounced", []int{email.Sent, email.Bounced}, []int{3, 0})

		p.Run("erase", "ana@example.community", "--yes") // A search of the bytes would find her address in this one.
		p.Stop()
		checkFolderLacks(t, p, "ana@example.com", "ana%40example.com")
		p.Start()
		p.Send("bounce", hers["bounce"])
		expectFailure(t, p, 1, "there is no event", "events", "show", "bounce")
	})
}

func TestAValueThatNamesNoOnePersonIsRefused(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, _ rig.Call) {
		_, _ = io.WriteString(w, `["cy@example.com"]`)
	})
	p := rig.Serve(t, appConfig+`
  h:
    on: sms.*
    steps:
      - {id: list, http: {to: app, json: {from: shop@example.com}}}
      - stop: size(steps.list.json) > 0
`, "APP_URL="+app.URL)
	for i := range 12 {
		data := fmt.Sprintf(`{"sms_id":"sms_%d","workspace_id":"ws_0123","from":"+12025550100","to":"+120255502%02d"}`, i, i)
		p.Send(fmt.Sprint("msg_", i), envelope("sms.delivered", data))
	}
	p.AwaitCount(plan.Done, 12)
	for value, cause := range map[string]string{
		"ana":              "too short",
		"example.com":      "too common",
		"@example.com":     "not one whole address",
		"shop@example.com": "the steps of many",
		"ws_0123":          "over 10 different people",
		"+12025550100":     "over 10 different people",
	} {
		expectFailure(t, p, 2, cause, "erase", value, "--yes")
	}
	// Each text has received a list with this address.
	p.Send("own", envelope("t", `{"to":"cy@example.com"}`))
	p.Await("own", plan.Done)
	expectFailure(t, p, 1, "12 events of other people keep a copy", "erase", "cy@example.com", "--yes")
	p.AwaitCount(plan.Done, 12)

	expectFailure(t, p, 1, "(1, such as msg_3) have a number with the same ending", "erase", "(202) 555-0203", "--yes")
	equal(t, "one number", erasedIDs(rig.JSON[ops.Erasure](p, "erase", "+1 (202) 555-0203", "--yes")[0].Erased), []string{"msg_3"})
	// A small folder is clean as soon as the erasure has finished, however Perch stops.
	p.Kill()
	checkFolderLacks(t, p, "2025550203")
}

func TestAnErasureSurvivesACrashAndABacklog(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL)
	const total, hers = 1000, 20
	var deliveries []rig.Delivery
	for i := range total {
		address := fmt.Sprintf("reader%d@example.com", i)
		if i%(total/hers) == 0 {
			address = "ana@example.com"
		}
		deliveries = append(deliveries, rig.Delivery{ID: fmt.Sprint("msg_", i), Body: emailEvent("delivered", fmt.Sprint("em_", i), address)})
	}
	p.Stream(t.Context(), 16, deliveries)

	interrupted := p.Command("erase", "ana@example.com", "--yes", "--cancel")
	equal(t, "starting", interrupted.Start(), nil)
	testenv.Eventually(t, func() error {
		_, err := os.Stat(dataFile(p, "erased"))
		return err
	})
	p.Kill()
	equal(t, "the command fails", interrupted.Wait() != nil, true)
	p.Start()
	p.Run("erase", "ana@example.com", "--yes", "--cancel")

	p.AwaitCount(plan.Done, total-hers)
	equal(t, "the spool's depth", spoolDepth(t, p), 0)
	equal(t, "the report", rig.JSON[report.Report](p, "report")[0].Channels[0].Sent, total-hers)
	p.Stop()
	checkFolderLacks(t, p, "ana@example.com")
}

func testErasureOnACluster(t *testing.T, cluster *testenv.Cluster) {
	app := rig.NewApp(t, nil)
	start := func(role string, args ...string) *rig.Perch {
		p := rig.Node(t, cluster, role)
		p.Args = append([]string{"--task-queue", "erasure"}, args...)
		p.Env = append(p.Env, "APP_URL="+app.URL)
		p.Write("perch.yaml", manyEventsConfig)
		p.Start()
		return p
	}
	worker := start("worker")
	receiver := start("receiver")
	receiver.Send("erased_1", emailEvent("bounced", "em_erased", "ana@example.com"))
	worker.Await("erased_1", plan.Done)

	// This node cannot reach Temporal, so its event stays in its spool.
	cutOff := start("receiver", "--temporal", testenv.Address())
	cutOff.Send("erased_2", emailEvent("bounced", "em_spooled", "ana@example.com"))
	expectFailure(t, worker, 1, "is out of reach", "erase", "ana@example.com", "--yes")
	expectFailure(t, worker, 1, "there is no event", "events", "show", "erased_1")

	cutOff.Stop()
	cutOff.Args = receiver.Args
	cutOff.Start()
	worker.Await("erased_2", plan.Done)
	contains(t, worker.Try("erase", "ana@example.com", "--yes").Stdout, "erased_2")

	// A receiver without the store knows of no erasure. The worker runs nothing, and removes the event again.
	start("receiver", "--store", "none").Send("erased_1", emailEvent("bounced", "em_erased", "ana@example.com"))
	testenv.Eventually(t, func() error {
		if _, err := worker.API.Event(t.Context(), "erased_1"); err == nil {
			return errors.New("the event is still there")
		}
		return nil
	})
	equal(t, "calls", len(app.Calls("")), 2)
	equal(t, "found", foundEvents(worker, "ana@example.com"), nil)
	cutOff.Stop()
	checkFolderLacks(t, cutOff, "ana@example.com")
}
