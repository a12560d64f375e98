package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

const terminatedCause = "(workflow): the workflow was terminated in Temporal: by mistake"

// awaitFailures waits until the groups of failures are exactly these, each written as "state count cause".
func awaitFailures(t *testing.T, p *rig.Perch, want ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		failures, err := p.API.Failures(t.Context())
		if err != nil {
			return err
		}
		var got []string
		for _, group := range failures.Groups {
			got = append(got, fmt.Sprint(group.State, " ", group.Count, " ", group.Cause))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the failures are %q, not %q", got, want)
		}
		return nil
	})
}

// awaitCounts waits until the overview, the listing and the count agree on these numbers of events.
func awaitCounts(t *testing.T, p *rig.Perch, failed, retrying int) {
	t.Helper()
	p.AwaitCount(plan.Failed, failed)
	p.AwaitCount(plan.Retrying, retrying)
	testenv.Eventually(t, func() error {
		response, err := http.Get("http://" + p.Admin + "/api/v1/count?state=failed")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var counted ops.Count
		if err := json.NewDecoder(response.Body).Decode(&counted); err != nil {
			return err
		}
		overview := p.Overview()
		if got := []int{int(counted.Count), int(overview.Failed), int(overview.Retrying)}; !slices.Equal(got, []int{failed, failed, retrying}) {
			return fmt.Errorf("the count, and the overview's failed and retrying events, are %v", got)
		}
		return nil
	})
}

func terminate(t *testing.T, p *rig.Perch, id string) {
	t.Helper()
	equal(t, "terminating "+id, dial(t, p.Temporal).TerminateWorkflow(t.Context(), id, "", "by mistake"), nil)
}

// callsOf returns the calls that one event has made to a path.
func callsOf(app *rig.App, id, path string) []rig.Call {
	return slices.DeleteFunc(app.Calls(path), func(call rig.Call) bool { return call.ID != id })
}

// startGoWorker runs one workflow of the test's own on a task queue.
func startGoWorker(t *testing.T, address, queue, name string, fn any) (stop func()) {
	w := worker.New(dial(t, address), queue, worker.Options{})
	w.RegisterWorkflowWithOptions(fn, workflow.RegisterOptions{Name: name})
	equal(t, "starting a worker", w.Start(), nil)
	t.Cleanup(w.Stop)
	return w.Stop
}

func TestATerminatedEventIsShownAndGoesOnWithoutRepeatingAStep(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	app := rig.NewApp(t, func(w http.ResponseWriter, r *http.Request, call rig.Call) {
		if call.Path == "/second" && !fixed.Load() {
			<-r.Context().Done()
		}
		fmt.Fprintf(w, `{"key":%q}`, call.Key)
	})
	p := rig.Serve(t, appConfig+`
  warm: {on: warm, steps: [{id: post, http: {to: app, path: /warm}}]}
  h:
    on: t
    steps:
      - {id: first, http: {to: app, path: /first}}
      - id: second
        http: {to: app, path: /second, json: "${{ steps.first.json.key }}"}
        timeout: 1h
        retry: {attempts: 5}
alerts: {to: app, path: /alerts, every: 1s}
`, "APP_URL="+app.URL)
	p.Send("warm", `{"type":"warm"}`) // After one success, the first step runs inline, in the task that a reset discards.
	p.Await("warm", plan.Done)
	for i, id := range []string{"retried", "canceled"} {
		p.Send(id, envelope("t", `"data"`))
		app.Await("/second", i+1)
		terminate(t, p, id)
	}

	awaitFailures(t, p, "failed 2 "+terminatedCause)
	awaitCounts(t, p, 2, 0)
	contains(t, p.Run("failures"), terminatedCause)
	contains(t, app.Await("/alerts", 1)[0].Body, terminatedCause)
	contains(t, p.Run("events", "show", "retried"), "terminated in Temporal: by mistake", "first")

	p.Run("events", "cancel", "canceled")
	equal(t, "the finished step", findStep(p.Await("canceled", plan.Canceled), "h/first").State, plan.Done)
	contains(t, p.Run("events", "show", "canceled", "--body"), `"data":"data"`)
	expectFailure(t, p, 1, "has ended as canceled", "events", "retry", "canceled")
	p.AwaitCount(plan.Canceled, 1)
	awaitCounts(t, p, 1, 0)

	// A run that was resumed can be terminated and resumed again.
	contains(t, p.Run("events", "retry", "--cause", terminatedCause), "[1/1] retried retried")
	app.Await("/second", 3)
	terminate(t, p, "retried")
	fixed.Store(true)
	p.Run("events", "retry", "retried")
	p.Await("retried", plan.Done)
	awaitFailures(t, p)
	awaitCounts(t, p, 0, 0)

	p.Send("canceled", envelope("t", `"data"`))
	p.Await("canceled", plan.Canceled)
	equal(t, "calls of the first step", len(app.Calls("/first")), 2)
	equal(t, "calls of the canceled event", len(callsOf(app, "canceled", "")), 2)
	for _, second := range callsOf(app, "retried", "/second") {
		equal(t, "the first step's output", second.Body, fmt.Sprintf("%q", callsOf(app, "retried", "/first")[0].Key))
		equal(t, "the second step's key", second.Key, plan.IdempotencyKey("retried", "h", "second", 0))
	}
}

func TestATerminatedEventIsResumedWhereverItWas(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	app := rig.NewApp(t, func(w http.ResponseWriter, r *http.Request, call rig.Call) {
		switch {
		case fixed.Load():
		case call.Path == "/refuse":
			w.WriteHeader(http.StatusNotFound)
		case call.Path == "/hang":
			<-r.Context().Done()
		}
	})
	p := rig.Serve(t, birdSource+`
destinations:
  app: {http: {url: env:APP_URL}}
  bird: {bird: {api_key: env:KEY, url: env:APP_URL}}
handlers:
  failed: {on: failed, steps: [{id: post, http: {to: app, path: /refuse}}]}
  text: {on: text, steps: [{id: send, http: {to: bird, path: /hang}}]}
  parent: {on: parent, steps: [{id: child, workflow: {name: wait, task_queue: own}}]}
  stubborn:
    on: parent
    steps:
      - {id: child, workflow: {name: finish, task_queue: stubborn}}
      - {id: post, http: {to: app, path: /finished, json: "${{ steps.child.output }}"}}
  sibling: {on: parent, steps: [{id: post, http: {to: app, path: /sibling}}]}
`, "APP_URL="+app.URL, "KEY=bk_eu1_0123456789abcdef")
	startGoWorker(t, p.Temporal, "own", "wait", func(ctx workflow.Context) error {
		return workflow.Await(ctx, fixed.Load)
	})
	// This child ignores the cancel, and succeeds after its parent has been terminated.
	startGoWorker(t, p.Temporal, "stubborn", "finish", func(ctx workflow.Context) (string, error) {
		ctx.Done().Receive(ctx, nil)
		return "finished", nil
	})
	for _, id := range []string{"failed", "text", "parent"} {
		p.Send(id, envelope(id, "{}"))
	}
	p.Await("failed", plan.Failed)
	app.Await("/hang", 1)
	awaitStep(p, "parent", "sibling/post", plan.Done)
	for _, id := range []string{"failed", "text", "parent"} {
		terminate(t, p, id)
	}
	childID := plan.ChildID("parent", "parent", "child")
	childErr := dial(t, p.Temporal).GetWorkflow(t.Context(), childID, "").Get(t.Context(), nil)
	equal(t, "the child was canceled", temporal.IsCanceledError(childErr), true)
	stubbornID := plan.ChildID("parent", "stubborn", "child")
	equal(t, "the other child's error", dial(t, p.Temporal).GetWorkflow(t.Context(), stubbornID, "").Get(t.Context(), nil), nil)
	awaitFailures(t, p, "failed 3 "+terminatedCause)

	fixed.Store(true)
	expectFailure(t, p, 1, "text/send may have taken effect", "events", "retry", "text")
	p.Run("events", "retry", "text", "--force")
	p.Run("events", "retry", "failed", "parent")
	for _, id := range []string{"failed", "text", "parent"} {
		p.Await(id, plan.Done)
	}
	equal(t, "calls of the sibling", len(app.Calls("/sibling")), 1)
	equal(t, "the finished child's output", app.Calls("/finished")[0].Body, `"finished"`)
	equal(t, "keys of the failed step", len(keysByID(app.Calls("/refuse"))["failed"]), 1)
	equal(t, "keys of the step that was in flight", len(keysByID(app.Calls("/hang"))["text"]), 1)
}

// startRunWithoutPerch starts an event's workflow with options that Perch itself does not use.
func startRunWithoutPerch(t *testing.T, address string, options client.StartWorkflowOptions) {
	ev := event.Event{ID: options.ID, Source: "bird", Type: "t", ReceivedAt: time.Now()}
	options.TaskQueue = "perch"
	options.TypedSearchAttributes = temporal.NewSearchAttributes(
		plan.AttrSource.ValueSet(ev.Source),
		plan.AttrType.ValueSet(ev.Type),
		plan.AttrState.ValueSet(string(plan.Running)),
		plan.AttrReceivedAt.ValueSet(ev.ReceivedAt),
	)
	_, err := dial(t, address).ExecuteWorkflow(t.Context(), options, plan.WorkflowEvent, ev, plan.Body([]byte(`{"type":"t"}`)))
	equal(t, "starting "+options.ID, err, nil)
}

func TestRunsThatABrokenWorkerStrandsAreShownAndResumed(t *testing.T) {
	t.Parallel()
	server := testenv.Temporal(t, "system.numConsecutiveWorkflowTaskProblemsToTriggerSearchAttribute=1")
	// A retry signals the workflow that it has reset. If the signal arrives during a call, that must not repeat the call.
	temporalClient := dial(t, server.Address)
	var signaled sync.Map
	app := rig.NewApp(t, func(_ http.ResponseWriter, r *http.Request, call rig.Call) {
		if _, isRepeat := signaled.LoadOrStore(call.ID, true); !isRepeat {
			equal(t, "signaling", temporalClient.SignalWorkflow(r.Context(), call.ID, "", plan.SignalWake, plan.WakeSignal{}), nil)
		}
	})
	p := rig.New(t, "--temporal", server.Address, "--role", "receiver")
	p.Env = append(p.Env, "APP_URL="+app.URL)
	p.Write("perch.yaml", appConfig+`  h: {on: "*", steps: [{id: post, http: {to: app}}]}`)
	p.Start()
	stopBrokenWorker := startGoWorker(t, server.Address, "perch", plan.WorkflowEvent,
		func(_ workflow.Context, ev event.Event, _ converter.RawValue) error {
			if ev.ID == "unplanned" {
				return temporal.NewApplicationError("no plan", "")
			}
			panic("a bug")
		})
	for _, id := range []string{"unplanned", "retried", "canceled"} {
		p.Stream(t.Context(), 1, []rig.Delivery{{ID: id, Body: `{"type":"t"}`}})
	}
	startRunWithoutPerch(t, server.Address, client.StartWorkflowOptions{ID: "late", WorkflowRunTimeout: 15 * time.Second})

	awaitCounts(t, p, 2, 2)
	contains(t, p.Run("failures"), "(workflow): the workflow failed before it had a plan: no plan",
		"(workflow): the workflow timed out in Temporal", "(workflow): the workflow's tasks keep failing")
	for _, ev := range rig.JSON[ops.Event](p, "events", "list", "--state", "retrying") {
		contains(t, ev.Cause, "tasks keep failing")
	}
	p.Run("events", "cancel", "canceled")
	p.AwaitCount(plan.Canceled, 1)

	stopBrokenWorker()
	p.Run("events", "retry", "retried")
	p.Stop()
	p.Args = []string{"--temporal", server.Address}
	p.Start()
	p.Run("events", "retry", "--state", "failed")
	p.AwaitCount(plan.Done, 3)
	awaitFailures(t, p)
	equal(t, "calls", len(app.Calls("")), 3)
	equal(t, "calls of the canceled event", len(callsOf(app, "canceled", "")), 0)
}

func TestAStepWhoseChildHasNoWorkerIsShown(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, appConfig+`
  h: {on: "*", steps: [{id: own, workflow: {name: own, task_queue: team-7}}]}
alerts: {to: app, path: /alerts, every: 1s}
`, "APP_URL="+app.URL)
	p.Send("waits", envelope("t", "{}"))
	p.Send("canceled", envelope("t", "{}"))

	const cause = "h/own: no worker polls the task queue team-7"
	awaitFailures(t, p, "retrying 2 "+cause)
	awaitCounts(t, p, 0, 2)
	contains(t, app.Await("/alerts", 1)[0].Body, "The handler h is failing", cause)
	equal(t, "the cause", awaitStep(p, "waits", "h/own", plan.Retrying).Cause, cause)
	expectFailure(t, p, 1, "goes on by itself once this is fixed: no worker polls", "events", "retry", "waits")

	p.Run("events", "cancel", "canceled")
	p.Await("canceled", plan.Canceled)
	awaitFailures(t, p, "retrying 1 "+cause)
	startGoWorker(t, p.Temporal, "team-7", "own", func(workflow.Context) error { return nil })
	p.Await("waits", plan.Done)
	awaitFailures(t, p)
}

func TestOperatorsNeverReachAnotherTaskQueue(t *testing.T) {
	t.Parallel()
	app, _ := refusingApp(t)
	const config = appConfig + `  h: {on: "*", steps: [{id: post, http: {to: app, path: /post}}]}`
	owner := rig.Serve(t, config, "APP_URL="+app.URL)
	other := rig.Serve(t, config, "APP_URL="+app.URL, "PERCH_TEMPORAL="+owner.Temporal, "PERCH_TASK_QUEUE=other")
	for _, id := range []string{"failed", "terminated"} {
		owner.Send(id, `{"type":"t"}`)
		owner.Await(id, plan.Failed)
	}
	terminate(t, owner, "terminated")
	awaitCounts(t, owner, 2, 0)

	for _, id := range []string{"failed", "terminated"} {
		for _, command := range []string{"show", "show --body", "retry", "cancel", "replay --handler h"} {
			expectFailure(t, other, 1, "there is no event "+id, strings.Fields("events "+command+" "+id)...)
		}
		_, err := other.API.Export(t.Context(), id)
		contains(t, fmt.Sprint(err), "there is no event")
	}
	equal(t, "the other's events", other.Run("events", "list", "--json"), "")
	awaitFailures(t, other)
	awaitCounts(t, owner, 2, 0)
	equal(t, "calls", len(app.Calls("")), 2)
}

func TestAResumedWaitFindsAnEventThatCameMeanwhile(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, birdSource+`
handlers:
  waiter: {on: sms.sent, steps: [{id: receipt, wait: {for: sms.delivered, timeout: 1d}}]}
  sibling: {on: sms.sent, steps: [{sleep: 2s}, {id: long, wait: {for: sms.failed, timeout: 1d}}]}
`)
	p.Send("sent", smsEvent("sent", "sms_1"))
	awaitStep(p, "sent", "sibling/long", plan.Waiting)
	terminate(t, p, "sent")
	awaitFailures(t, p, "failed 1 "+terminatedCause)
	p.Send("receipt", smsEvent("delivered", "sms_1"))
	p.Await("receipt", plan.Done)
	p.Run("events", "retry", "sent")
	awaitStep(p, "sent", "waiter/receipt", plan.Done)
}
