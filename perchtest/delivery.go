package perchtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/store"
)

// delivery is the workflow that takes the place of the receiver and of a worker's dispatcher. It starts
// each event and each group as a child workflow. Each of them runs as far as it can before the next one starts.
type delivery struct {
	stubs      *stubs
	flow       *store.Flow
	dispatcher *dispatch.Dispatcher
	// undelivered holds the events that have not arrived yet.
	undelivered []event.Event
	runs        []startedRun

	// The dispatcher's calls come from other goroutines, so they are noted here, and carried out by the workflow.
	mu      sync.Mutex
	now     time.Time
	groups  []plan.Group
	holders []store.Holder
}

type startedRun struct {
	id     string
	result workflow.Future
}

func newDelivery(stubbed *stubs, db *store.Store, events []event.Event) *delivery {
	d := &delivery{stubs: stubbed, flow: store.FlowOf(db), undelivered: events}
	d.dispatcher = dispatch.New(d.flow, d, nil)
	return d
}

//workflowcheck:ignore
func (d *delivery) run(ctx workflow.Context) error {
	for {
		if err := awaitIdle(ctx); err != nil {
			return err
		}
		d.now = workflow.Now(ctx)
		if len(d.undelivered) > 0 && !d.undelivered[0].ReceivedAt.After(d.now) {
			ev := d.undelivered[0]
			d.undelivered = d.undelivered[1:]
			d.start(ctx, plan.WorkflowEvent, ev, plan.Body(ev.Body))
			continue
		}
		next, err := d.dispatch(ctx)
		if err != nil {
			return err
		}
		if len(d.undelivered) > 0 && (next.IsZero() || d.undelivered[0].ReceivedAt.Before(next)) {
			next = d.undelivered[0].ReceivedAt
		}
		hasChanged := func() bool { return len(d.dispatcher.Changed) > 0 }
		if next.IsZero() {
			err = workflow.Await(ctx, func() bool { return hasChanged() || d.hasEnded() })
		} else if next.After(d.now) {
			_, err = workflow.AwaitWithTimeout(ctx, next.Sub(d.now), hasChanged)
		}
		if err != nil || next.IsZero() && !hasChanged() {
			return cmp.Or(err, d.findPanic(ctx))
		}
	}
}

// findPanic returns the panic of any run. Its handlers would otherwise seem to have ended with nothing more to do.
func (d *delivery) findPanic(ctx workflow.Context) error {
	for _, run := range d.runs {
		if !run.result.IsReady() {
			continue
		}
		if panicked, ok := errors.AsType[*temporal.PanicError](run.result.Get(ctx, nil)); ok {
			return fmt.Errorf("the workflow %s panicked: %w", run.id, panicked)
		}
	}
	return nil
}

func (d *delivery) start(ctx workflow.Context, workflowType string, ev event.Event, body converter.RawValue) {
	id := ev.WorkflowID()
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: id})
	d.runs = append(d.runs, startedRun{id: id, result: workflow.ExecuteChildWorkflow(ctx, workflowType, ev, body)})
}

// dispatch runs the dispatcher once, and carries out what it has asked for.
func (d *delivery) dispatch(ctx workflow.Context) (next time.Time, err error) {
	select {
	case <-d.dispatcher.Changed:
	default:
	}
	next, err = d.dispatcher.Dispatch(context.Background())
	slices.SortFunc(d.groups, func(a, b plan.Group) int { return cmp.Or(a.ClosedAt.Compare(b.ClosedAt), cmp.Compare(a.ID, b.ID)) })
	for _, group := range d.groups {
		ev, members := group.Arguments()
		d.start(ctx, plan.WorkflowGroup, ev, members)
		err = cmp.Or(err, awaitIdle(ctx))
	}
	slices.SortFunc(d.holders, func(a, b store.Holder) int { return cmp.Compare(a.Ticket, b.Ticket) })
	for _, holder := range d.holders {
		err = cmp.Or(err, workflow.SignalExternalWorkflow(ctx, holder.WorkflowID, "", plan.SignalTurn, holder.Ticket).Get(ctx, nil), awaitIdle(ctx))
		d.dispatcher.NoteWoken(holder.WorkflowID)
	}
	d.groups = nil
	d.holders = nil
	return next, err
}

// hasEnded reports whether every run has ended or is queued. With nothing due, a queued run is behind a failure.
func (d *delivery) hasEnded() bool {
	for _, run := range d.runs {
		if run.result.IsReady() {
			continue
		}
		turns, _ := d.flow.TurnsOf(context.Background(), run.id) // The next round of the dispatcher reports any failure.
		if len(turns) == 0 || slices.ContainsFunc(turns, func(t store.TurnInfo) bool { return t.State != store.TurnQueued }) {
			return false
		}
	}
	return true
}

// The methods below implement [dispatch.Cluster].

func (d *delivery) Now() time.Time { return d.now }

// Planned includes every event that has arrived, since the dispatcher runs only when all else is idle.
func (d *delivery) Planned(context.Context, intake.Query) (intake.Progress, error) {
	return intake.Progress{Until: d.now}, nil
}

func (d *delivery) StartGroup(_ context.Context, group plan.Group) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.groups = append(d.groups, group)
	return nil
}

func (d *delivery) SignalTurn(_ context.Context, holder store.Holder) (isOpen bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holders = append(d.holders, holder)
	return true, nil
}

func (*delivery) IsOpen(context.Context, string) (bool, error) { return true, nil }

func (*delivery) OnClose(_ string, closed func()) { closed() }
