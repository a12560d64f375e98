package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// forget deletes a workflow, as Temporal does one retention period after it has closed.
func forget(t *testing.T, p *rig.Perch, id string) {
	t.Helper()
	c := dial(t, p.Temporal)
	_, err := c.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace:         "default",
		WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id},
	})
	equal(t, "deleting "+id, err, nil)
	testenv.Eventually(t, func() error {
		if _, err := c.DescribeWorkflowExecution(t.Context(), id, ""); err == nil {
			return fmt.Errorf("the server still has %s", id)
		}
		return nil
	})
}

func TestAResumedLoopDoesNotRepeatAPartThatTemporalHasForgotten(t *testing.T) {
	t.Parallel()
	const items = 300
	var isHeld atomic.Bool
	isHeld.Store(true)
	app := newLoopApp(t, func(w http.ResponseWriter, _ *http.Request, index int) {
		if index == 0 && isHeld.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	p := rig.Serve(t, strings.Replace(loopConfig(10), `, "${{ now }}"`, "", 1), "APP_URL="+app.URL)
	p.Send("order", linesEvent(items))
	awaitLoop(p, "order", "h/lines", func(loop plan.LoopReport) bool { return loop.Done == items-1 })
	second := plan.PartID("order", "h/lines", 2)
	equal(t, "the end of the second part", dial(t, p.Temporal).GetWorkflow(t.Context(), second, "").Get(t.Context(), nil), nil)
	forget(t, p, second)
	terminate(t, p, "order")
	awaitFailures(t, p, "failed 1 "+terminatedCause)

	isHeld.Store(false)
	p.Run("events", "retry", "order")
	p.Await("order", plan.Done)
	lastItem := fmt.Sprint("/", items-1)
	calls := 0
	for _, call := range app.Calls("") {
		if strings.HasSuffix(call.Path, lastItem) {
			calls++
		}
	}
	equal(t, "calls of the last item's two steps", calls, 2)
}

func TestAnEventThatOnlyItsGroupKeepsCanBeReplayed(t *testing.T) {
	t.Parallel()
	app, accept := refusingApp(t)
	p := rig.Serve(t, appConfig+`  h: {on: t, batch: {size: 1, wait: 1s}, steps: [{id: post, http: {to: app, path: /post, json: "${{ events.map(e, e.id) }}"}}]}`,
		"APP_URL="+app.URL)
	p.Send("msg_1", envelope("t", "{}"))
	p.AwaitCount(plan.Failed, 1)
	p.Await("msg_1", plan.Done)
	forget(t, p, "msg_1")

	contains(t, rig.JSON[ops.Detail](p, "events", "show", "msg_1")[0].Note, "its group keeps the event")
	accept.Store(true)
	p.Run("events", "replay", "msg_1", "--handler", "h")
	equal(t, "the replay's call", app.Await("/post", 2)[1].Body, `["msg_1"]`)
}
