//go:build linux

package faults

import (
	"context"
	"log/slog"
	"maps"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/testenv/rig"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
	"github.com/perch/perch/workflows"
)

// The tests in this file break Perch on purpose, to show that the suite would notice.

// idReusingClient breaks deduplication. It starts workflows with Temporal's default reuse policy, which runs a
// finished id again.
type idReusingClient struct{ client.Client }

func (c idReusingClient) ExecuteWorkflow(
	ctx context.Context, options client.StartWorkflowOptions, workflow any, args ...any,
) (client.WorkflowRun, error) {
	options.WorkflowIDReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_UNSPECIFIED
	return c.Client.ExecuteWorkflow(ctx, options, workflow, args...)
}

// earlyAckStarter breaks durability. It reports success at once, and starts the workflow half a second later.
type earlyAckStarter struct {
	receiver.Starter
	// crashes counts simulated crashes. Adding one drops every event that has not been started yet.
	crashes *atomic.Int32
}

func (s earlyAckStarter) Start(ctx context.Context, ev event.Event) error {
	crashesBefore := s.crashes.Load()
	time.AfterFunc(500*time.Millisecond, func() {
		if s.crashes.Load() == crashesBefore {
			_ = s.Starter.Start(context.WithoutCancel(ctx), ev)
		}
	})
	return nil
}

// deployWithStarter starts a real Perch, and points the sender at a separate receiver that starts workflows on
// that Perch's Temporal through the given starter.
func deployWithStarter(t *testing.T, newStarter func(client.Client) receiver.Starter) *deployment {
	d := newDeployment(t)
	p := rig.New(t)
	d.startNode("Perch", p)

	logger := slog.New(slog.DiscardHandler)
	c, err := client.Dial(client.Options{HostPort: p.Temporal, Logger: log.NewStructuredLogger(logger)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	bird, _ := scheme.Bird(rig.Secret)
	handler, _ := receiver.New(receiver.Options{
		Starter: newStarter(c),
		Sources: []receiver.Source{{Name: "bird", Scheme: bird}},
		Logger:  logger,
	})
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	d.sender.receivers = []string{server.Listener.Addr().String()}
	return d
}

func TestCheckerCatchesBrokenDeduplication(t *testing.T) {
	t.Parallel()
	d := deployWithStarter(t, func(c client.Client) receiver.Starter {
		return workflows.Starter{Client: idReusingClient{c}, TaskQueue: "perch"}
	})
	s := newScenario(d.random, 20, false)
	d.sender.send(s.deliveries, time.Second)
	d.verify(s) // Let every workflow finish before its event is sent again.
	d.sender.send(s.deliveries, time.Second)
	found := d.verify(s)
	if len(found) != 1 || len(found[ranTwice]) < 20 {
		t.Errorf("the checker found %v", found)
	}
}

func TestCheckerCatchesEarlyAcknowledgement(t *testing.T) {
	t.Parallel()
	var crashes atomic.Int32
	d := deployWithStarter(t, func(c client.Client) receiver.Starter {
		return earlyAckStarter{Starter: workflows.Starter{Client: c, TaskQueue: "perch"}, crashes: &crashes}
	})
	s := newScenario(d.random, 20, false)
	d.sender.send(s.deliveries, 2*time.Second)
	d.sender.pending.Wait()
	crashes.Add(1)
	found := d.verify(s)
	if len(found[lost]) == 0 {
		t.Errorf("the checker found %v", found)
	}
}

func TestCheckerCatchesTheOtherViolations(t *testing.T) {
	s := scenario{statuses: map[string]string{"sms_1": "delivered"}, watched: []string{"sms_1"}}
	attempts := []attempt{
		{delivery: delivery{id: "msg_a", body: "{}"}, status: 204},
		{delivery: delivery{id: "b", forgery: wrongSecret}, status: 204},
	}
	calls := []call{
		{id: "msg_a", path: "/take", key: "1", body: "{}"},
		{id: "msg_a", path: "/take", key: "2", body: "{}"},
		{id: "msg_a", path: "/show", succeeded: true, Resource: "sms_1", Status: "sent", Version: 1},
	}
	got := slices.Sorted(maps.Keys(findViolations(s, attempts, calls)))
	want := []string{wrongWait, forged, wrongStatus, keyChanged}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
