// Compiling Temporal's server for the race detector would take many minutes.
//go:build !race

package worker_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/grpc"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/config"
	"github.com/perch/perch/embedded"
	"github.com/perch/perch/scheme"
	"github.com/perch/perch/worker"
)

// reportBacklog adds a backlog to the response of every poll for a workflow task. Temporal
// does that to a poll of the sticky queue when it serves the poll from a partition with a backlog.
func reportBacklog(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	err := invoke(ctx, method, req, reply, conn, opts...)
	if task, ok := reply.(*workflowservice.PollWorkflowTaskQueueResponse); ok {
		task.BacklogCountHint = 100
	}
	return err
}

func TestNewWorkflowsStartWhileAnEmptyStickyQueueReportsABacklog(t *testing.T) {
	server := must(embedded.Start(t.Context(), embedded.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0"}))
	defer server.Stop() //nolint:errcheck // the folder is thrown away
	temporal := must(client.Dial(client.Options{
		HostPort:          server.Address,
		Logger:            sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(reportBacklog)}},
	}))
	defer temporal.Close()

	// The signal causes a second workflow task, which goes to the sticky queue.
	awaitSignal := func(ctx workflow.Context) error {
		workflow.GetSignalChannel(ctx, "end").Receive(ctx, nil)
		return nil
	}
	source := "sources: {bird: {scheme: bird, secrets: " + scheme.NewSecret() + "}}"
	w := must(worker.New(temporal, worker.Options{
		Activities: activities.Options{Config: must(config.Parse("perch.yaml", source, config.Options{NoStore: true}))},
		Register: func(r sdkworker.Registry) {
			r.RegisterWorkflowWithOptions(awaitSignal, workflow.RegisterOptions{Name: "await"})
		},
	}))
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()

	// A stall lasts as long as a poll, which is a minute. Each workflow could move one more poller to the sticky queue.
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for i := range 10 {
		run := must(temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: worker.DefaultTaskQueue}, "await"))
		// Temporal answers a query only after the first workflow task.
		if _, err := temporal.QueryWorkflow(ctx, run.GetID(), "", client.QueryTypeStackTrace); err != nil {
			t.Fatalf("workflow %d did not start: %v", i, err)
		}
		if err := temporal.SignalWorkflow(ctx, run.GetID(), "", "end", nil); err != nil {
			t.Fatal(err)
		}
		if err := run.Get(ctx, nil); err != nil {
			t.Fatal(err)
		}
	}
}
