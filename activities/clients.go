package activities

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/sdk/activity"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/destination/httpdest"
	"github.com/perch/perch/internal/destination/sqldest"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/wake"
)

// clients implements [deps.Dependencies] with real connections.
type clients struct {
	activities *Activities
	http       httpdest.Clients
	sql        sqldest.Pools
	// bodies holds the bodies that were last read from history, by run id, because the
	// steps of one event come close together.
	bodies *lru.Cache[string, []byte]
}

// cachedBodies limits that cache. A body in history has at most 1 MiB.
const cachedBodies = 16

func newClients(a *Activities) *clients {
	bodies, _ := lru.New[string, []byte](cachedBodies) // The size is valid.
	return &clients{activities: a, http: httpdest.Clients{Store: a.opts.Store}, bodies: bodies}
}

// closeUnused closes the connections to the destinations that cfg does not have.
func (c *clients) closeUnused(cfg *config.Config) {
	c.http.CloseUnused(cfg)
	c.sql.CloseUnused(cfg)
}

func (c *clients) SendHTTP(task plan.Task, cfg *config.Config, destination string, req *http.Request) (*http.Response, error) {
	// A go step can call any destination. Only a pause of the step's own
	// destination holds the step in a task queue, so the others are checked here.
	if destination != task.Step.Destination() {
		if err := c.activities.checkNotPaused(req.Context(), destination); err != nil {
			return nil, err
		}
	}
	otel.GetTextMapPropagator().Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	var tokenAfter time.Time
	if task.TokenRefusal != nil {
		tokenAfter = task.TokenRefusal.SentAt
	}
	return c.http.Do(cfg, destination, req, tokenAfter)
}

func (*clients) Now() time.Time { return time.Now() }

func (c *clients) RunSQL(ctx context.Context, task plan.Task, args []step.SQLArg) (step.Rows, error) {
	pool, err := c.sql.For(c.activities.config.Load(), task.Step.SQL.To)
	if err != nil {
		return step.Rows{}, err
	}
	return pool.Run(ctx, task.Step.SQL.Query, args, task.OutputLimit())
}

func (c *clients) DB(destination string) (*sql.DB, error) {
	pool, err := c.sql.For(c.activities.config.Load(), destination)
	if err != nil {
		return nil, err
	}
	return pool.DB, nil
}

func (*clients) CallFunc(task plan.Task, _ json.RawMessage, fn func() (json.RawMessage, error)) (json.RawMessage, error) {
	if fn == nil {
		// This is retried, because the worker may be the old version in a rolling deploy.
		return nil, fmt.Errorf("this worker has no function %q", task.Step.Go.Func)
	}
	return fn()
}

func (c *clients) BodyFromHistory(ctx context.Context) ([]byte, error) {
	runID := activity.GetInfo(ctx).WorkflowExecution.RunID
	if body, ok := c.bodies.Get(runID); ok {
		return slices.Clone(body), nil // A go step's function may change its copy.
	}
	opts := c.activities.opts
	ev, err := cluster.ReadEvent(ctx, activity.GetClient(ctx), opts.DataConverter, eventWorkflowID(ctx), opts.Store.Body)
	if err != nil {
		return nil, err
	}
	c.bodies.Add(runID, slices.Clone(ev.Body))
	return ev.Body, nil
}

func (*clients) Wake(ctx context.Context, workflowID string, signal plan.WakeSignal) (running bool, err error) {
	return wake.Signal(ctx, activity.GetClient(ctx), workflowID, signal)
}

func (*clients) Pauses(ctx context.Context, queue string) (cluster.Pauses, error) {
	return cluster.ReadPauses(ctx, activity.GetClient(ctx), queue)
}

func (c *clients) Unrecorded(ctx context.Context, query intake.Query) (reason string, err error) {
	return c.activities.intakeChecker(ctx).Unrecorded(ctx, query)
}
