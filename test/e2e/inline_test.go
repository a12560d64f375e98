package e2e

import (
	"fmt"
	"net/http"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv/rig"
)

const inlineConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET}}
destinations:
  app: {http: {url: env:APP_URL}}
  slow: {http: {url: env:APP_URL}}
handlers:
  three:
    on: sms.*
    steps:
      - {id: first, http: {to: app, path: /1}}
      - {id: second, http: {to: app, path: /2}}
      - {id: third, http: {to: app, path: /3}}
  sibling: {on: sms.failed, steps: [{id: post, http: {to: slow, path: /sibling}}]}
`

func startedActivities(t *testing.T, p *rig.Perch, id string) int {
	return countInHistory(t, p.Temporal, id, func(e *historypb.HistoryEvent) bool {
		return e.GetEventType() == enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED
	})
}

// serveInline starts a Perch whose app hangs at one path, the first time that the event "hung" calls it.
// It returns once an event with both handlers has made all of its calls inline.
func serveInline(t *testing.T, hangsAt string) (p *rig.Perch, app *rig.App, release chan struct{}) {
	release = make(chan struct{})
	app = rig.NewApp(t, func(_ http.ResponseWriter, r *http.Request, call rig.Call) {
		if call.ID == "hung" && call.Path == hangsAt && len(callsOf(app, "hung", hangsAt)) == 1 {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
	})
	p = rig.Serve(t, inlineConfig, "APP_URL="+app.URL)
	// On a busy machine, a destination may seem slow a few times.
	for i := range 50 {
		id := fmt.Sprint("warm_", i)
		p.Send(id, smsEvent("failed", id))
		p.Await(id, plan.Done)
		if startedActivities(t, p, id) == 0 {
			checkHistoryReplays(t, p.Temporal, id, "v3-inline-siblings")
			return p, app, release
		}
	}
	t.Fatal("no event has run inline")
	return nil, nil, nil
}

func TestASlowInlineAttemptDoesNotHoldBackItsSibling(t *testing.T) {
	t.Parallel()
	p, app, release := serveInline(t, "/sibling")
	p.Send("hung", smsEvent("failed", "sms_1"))
	detail := awaitStep(p, "hung", "three/third", plan.Done)
	equal(t, "the sibling's step", findStep(detail, "sibling/post").State, plan.Running)
	close(release)
	p.Await("hung", plan.Done)
	equal(t, "the sibling's calls", len(callsOf(app, "hung", "/sibling")), 1)
	checkHistoryReplays(t, p.Temporal, "hung", "v3-slow-sibling")
}

func TestACrashRepeatsOnlyTheLastOfSeveralInlineSteps(t *testing.T) {
	t.Parallel()
	p, app, _ := serveInline(t, "/3")
	before := len(app.Calls("/3"))
	p.Send("hung", smsEvent("sent", "sms_1"))
	app.Await("/3", before+1)
	p.Kill()
	p.Start()
	p.Await("hung", plan.Done)
	calls := func(path string) int { return len(callsOf(app, "hung", path)) }
	equal(t, "the calls", []int{calls("/1"), calls("/2"), calls("/3")}, []int{1, 1, 2})
	checkHistoryReplays(t, p.Temporal, "hung", "v3-killed-inline")
}
