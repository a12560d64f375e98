package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv/rig"
)

const bulkConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, bulk: true}}
destinations: {app: {http: {url: env:APP_URL}}}
handlers:
  opens:
    on: email.opened
    batch: {key: "${{ event.data.list }}", size: 10, wait: 1h}
    steps: [{id: post, http: {to: app, path: /opens, json: "${{ events.map(e, e.id) }}"}}]
  vip:
    on: email.opened
    if: has(event.data.vip)
    steps: [{id: post, http: {to: app, path: /vip}}]
  follow:
    on: email.accepted
    steps:
      - {id: click, wait: {for: email.clicked, if: "awaited.data.url == '/offer'", timeout: 1h}}
      - {id: post, http: {to: app, path: /clicked, json: "${{ steps.click.event.data.url }}"}}
`

func recipientEvent(eventType string, n int, more string) string {
	return envelope("email."+eventType, fmt.Sprintf(`{"email_id":"em_%d","recipient_id":"er_1","recipient":"reader%[1]d@example.com"%s}`, n, more))
}

func sendOpens(p *rig.Perch, from, to int) {
	for n := from; n < to; n++ {
		p.Send(fmt.Sprintf("open_%02d", n), recipientEvent("opened", n, `,"list":"news"`))
	}
}

// groupedIDs returns the ids in the app's batches, sorted.
func groupedIDs(t *testing.T, calls []rig.Call) (all []string) {
	for _, call := range calls {
		var ids []string
		equal(t, "decoding a batch", json.Unmarshal([]byte(call.Body), &ids), nil)
		all = append(all, ids...)
	}
	return slices.Sorted(slices.Values(all))
}

func listedIDs(t *testing.T, p *rig.Perch, filter ops.Filter, pageSize int) (ids []string) {
	for ev, err := range p.API.Events(t.Context(), filter, pageSize) {
		equal(t, "listing", err, nil)
		ids = append(ids, ev.ID)
	}
	return ids
}

func TestBulkEventsHaveNoWorkflowAndLackNothingElse(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, store string) {
		app := rig.NewApp(t, nil)
		p := rig.Serve(t, bulkConfig, "APP_URL="+app.URL, store, "PERCH_ENCRYPTION_KEY="+strings.Repeat("A", 43)+"=")
		p.Send("accepted", recipientEvent("accepted", 3, ""))
		awaitStep(p, "accepted", "follow/click", plan.Waiting)
		sendOpens(p, 0, 9)
		p.Send("open_vip", recipientEvent("opened", 50, `,"list":"news","vip":true`))
		p.Send("open_broken", recipientEvent("opened", 51, ""))
		p.Send("delivered", recipientEvent("delivered", 3, ""))
		p.Send("other_click", recipientEvent("clicked", 3, `,"url":"/other"`))
		p.Send("click", recipientEvent("clicked", 3, `,"url":"/offer"`))

		equal(t, "the event that ended the wait", app.Await("/clicked", 1)[0].Body, `"/offer"`)
		group := app.Await("/opens", 1)[0]
		equal(t, "the members", len(groupedIDs(t, []rig.Call{group})), 10)
		contains(t, p.Await("open_broken", plan.Failed).Handlers[0].Error, "batch.key")
		equal(t, "an event that another handler needs", p.Await("open_vip", plan.Done).Bulk, false)
		p.Await(group.ID, plan.Done)
		detail := p.Await("open_03", plan.Done)
		equal(t, "an open", []any{detail.Bulk, detail.Groups[0].Group, detail.Groups[0].State}, []any{true, group.ID, plan.Done})
		_, err := dial(t, p.Temporal).DescribeWorkflowExecution(t.Context(), "open_03", "")
		contains(t, fmt.Sprint(err), "not found")

		contains(t, p.Run("status", "em_3"), "delivered", "open_03", "other_click")
		equal(t, "the search", foundEvents(p, "reader4@example.com"), []string{"open_04"})
		contains(t, p.Run("events", "show", "open_04"), "recorded in bulk", "It joined "+group.ID)
		contains(t, p.Run("events", "export", "--type", "email.clicked"), "/offer", "/other")
		expectFailure(t, p, 1, "has ended as done", "events", "retry", "open_04")

		// There are 12 bulk events, 3 with a workflow, and the group.
		p.AwaitCount(plan.Done, 15)
		all := listedIDs(t, p, ops.Filter{}, 1000)
		equal(t, "the listing", []any{len(all), all[0]}, []any{16, "open_broken"})
		for _, pageSize := range []int{1, 2, 5} {
			equal(t, fmt.Sprint("pages of ", pageSize), listedIDs(t, p, ops.Filter{}, pageSize), all)
		}
		for filter, want := range map[ops.Filter]int{
			{Resource: "em_3"}:                                         5,
			{Type: "email.cl*", Source: "bird"}:                        2,
			{Handler: "opens", State: "done"}:                          11,
			{State: "failed"}:                                          1,
			{Until: "1h"}:                                              0,
			{Where: `event.data.?url.hasValue()`}:                      2,
			{Where: `event.data.email_id == "em_3"`, Handler: "opens"}: 1,
		} {
			equal(t, fmt.Sprintf("events with %+v", filter), len(listedIDs(t, p, filter, 3)), want)
		}

		p.Run("events", "replay", "open_04", "--handler", "opens")
		sendOpens(p, 10, 19)
		equal(t, "the replay's group", groupedIDs(t, app.Await("/opens", 2)[1:])[0], "open_04")

		p.Await(app.Calls("/opens")[1].ID, plan.Done)
		erasure := rig.JSON[ops.Erasure](p, "erase", "reader5@example.com", "--yes")[0]
		equal(t, "what was erased", erasedIDs(erasure.Erased), []string{"open_05"})
		sendOpens(p, 5, 6)
		expectFailure(t, p, 1, "", "events", "show", "open_05")
		expectFailure(t, p, 1, "", "status", "em_5")
	})
}

func TestOneIDIsHandledOnceWhetherOrNotBulkIsOn(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, store string) {
		app := rig.NewApp(t, nil)
		// Without bulk, each open also has a call of its own.
		without := strings.NewReplacer("bulk: true", "bulk: false", "has(event.data.vip)", `"true"`).Replace(bulkConfig)
		p := rig.Serve(t, without, "APP_URL="+app.URL, store)
		sendOpens(p, 0, 5)
		app.Await("/vip", 5)

		p.Reload(bulkConfig)
		sendOpens(p, 0, 8)
		p.Await("open_07", plan.Done)

		p.Reload(without)
		sendOpens(p, 0, 10)
		app.Await("/vip", 7)
		repeated := p.AwaitDetail("open_06", func(d ops.Detail) bool { return strings.Contains(d.Note, "a repeat got a workflow") })
		equal(t, "its groups and handlers", []int{len(repeated.Groups), len(repeated.Handlers)}, []int{1, 1})

		var want []string
		for n := range 10 {
			want = append(want, fmt.Sprintf("open_%02d", n))
		}
		equal(t, "the batch", groupedIDs(t, app.Await("/opens", 1)), want)
		p.AwaitCount(plan.Running, 0)
		equal(t, "the single calls", slices.Sorted(slices.Values(callIDs(app.Calls("/vip")))), slices.Concat(want[:5], want[8:]))
	})
}

// The release keeps no log, so only Temporal knows the ids that it has handled.
func TestBulkDoesNotHandleAgainWhatTheReleaseHandled(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.New(t)
	current := p.Program
	p.Program = rig.BuildRelease(t, rig.Release)
	p.Env = append(p.Env, "APP_URL="+app.URL)
	p.Write("perch.yaml", "sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET}}")
	p.Start()
	sendOpens(p, 0, 5)
	p.Await("open_04", plan.Done)
	p.Stop()

	p.Program = current
	p.Write("perch.yaml", bulkConfig)
	p.Start()
	sendOpens(p, 0, 15)
	equal(t, "the first member", groupedIDs(t, app.Await("/opens", 1))[0], "open_05")
}

func TestCheckSaysWhatBulkNeeds(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Env = append(p.Env, "APP_URL=http://localhost")
	p.Write("perch.yaml", bulkConfig)
	notes := p.Try("check").Stderr
	contains(t, notes, "the handler vip needs a workflow for each email.opened event that meets its condition", "the handler follow needs")
	equal(t, "a note about the batch", strings.Contains(notes, "handler opens"), false)

	p.Write("fair.yaml", strings.Replace(bulkConfig, "bulk: true", "bulk: true, fair_by: event.data.list", 1))
	p.Write("open.json", recipientEvent("opened", 1, `,"list":"news"`))
	contains(t, p.Run("explain", "--config", "fair.yaml", "open.json"), "for the tenant news, recorded in bulk")
	contains(t, p.Run("explain", "--config", "fair.yaml", "email.accepted"), "with no tenant (`fair_by` is null or fails)\n")

	for _, command := range []string{"check", "serve"} {
		expectFailure(t, p, 2, "bulk needs a store", command, "--store", "none")
		expectFailure(t, p, 2, "bulk needs the spool", command, "--spool", "off")
	}
	expectFailure(t, p, 2, "bulk needs the spool", "check", "--temporal", "localhost:7233", "--store", "postgres://localhost/perch")
	expectFailure(t, p, 2, "a store that the workers share", "check", "--temporal", "localhost:7233", "--store", "sqlite", "--role", "receiver", "--spool", "on")
	p.Run("check", "--temporal", "localhost:7233", "--store", "postgres://localhost/perch", "--role", "worker")
}
