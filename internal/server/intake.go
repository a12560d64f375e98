package server

import (
	"context"
	"os"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/idle"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/receiver"
)

// A wait must not time out while its event is still on the way to the store. This file tells
// the waits of every node how far this node's events have come. See package intake.

const (
	// confirmInterval is how often the node looks for its new workflows in Temporal's index.
	confirmInterval = time.Second
	// intakeReportInterval is how often the node tells the others how far its events have come.
	intakeReportInterval = 2 * time.Second
)

// startTracked starts an event's workflow, and keeps the event in sight until waits can find it elsewhere.
func (n *Node) startTracked(ctx context.Context, ev event.Event) error {
	start := func() error { return n.workflowStarter().Start(ctx, ev) }
	if n.store == nil {
		return start()
	}
	return n.tracker.Track(ev, start)
}

func (n *Node) startTrackingIntake(context.Context) error {
	if n.store == nil {
		return nil
	}
	n.runInBackground(n.keepConfirmingStarts)
	mayHaveOtherNodes := n.opts.Store != storeSQLite && !n.opts.usesEmbedded()
	if mayHaveOtherNodes && (n.spool != nil || n.opts.Role != roleWorker) {
		n.runInBackground(n.keepReportingIntake)
	}
	return nil
}

// keepConfirmingStarts lets the tracker forget the events that waits can find without it.
// After a failure the events stay tracked, and a wait that they hold back names them.
func (n *Node) keepConfirmingStarts(ctx context.Context) {
	for running := true; running; running = idle.For(ctx, confirmInterval) {
		if !n.connected.Load() {
			continue
		}
		// With the embedded Temporal, this process records its events itself, and so has few to ask about.
		if !n.opts.usesEmbedded() {
			_ = n.tracker.Confirm(ctx, n.client)
		}
		_ = n.tracker.Sweep(ctx, n.client)
	}
}

// reportIntake tells the other nodes up to when this one's events are recorded, or are listed by Temporal's index.
func (n *Node) reportIntake(ctx context.Context, name string) error {
	if n.spool == nil {
		return n.store.ReportStarts(ctx, name, n.tracker.ListedUntil())
	}
	// The spool is read first, because events move from there to the tracker.
	progress := n.spool.Progress("")
	if listed := n.tracker.ListedUntil(); listed.Before(progress.Until) {
		progress.Until = listed
	}
	return store.LogOf(n.store).ReportProgress(ctx, name, progress)
}

// reportingName is the name under which the node reports to the others.
func (n *Node) reportingName() string {
	host, _ := os.Hostname() // Without it, the rest of the name must do.
	if n.spool != nil {
		return host + ":" + n.dataDir.Path
	}
	return host + ":" + n.opts.Listen
}

// keepReportingIntake repeats [Node.reportIntake] until ctx ends.
func (n *Node) keepReportingIntake(ctx context.Context) {
	name := n.reportingName()
	for running := true; running; running = idle.For(ctx, intakeReportInterval) {
		_ = n.reportIntake(ctx, name) // The previous report stays, and is the safer one.
	}

	ctx, cancel := context.WithTimeout(context.Background(), intakeReportInterval)
	defer cancel()
	if n.spool != nil && n.spool.Stats().Depth > 0 {
		return
	}
	// If either call fails, the previous report expires by itself.
	if n.tracker.IsEmpty() {
		_ = n.store.ForgetSpool(ctx, name)
	} else {
		_ = n.store.ReportStarts(ctx, name, n.tracker.ListedUntil())
	}
}

// lookaheadIfAlone returns the node's lookahead if no other node can receive events, and otherwise nil.
func (n *Node) lookaheadIfAlone() *dispatch.Lookahead {
	if !n.isAlone() || n.opts.Role == roleWorker {
		return nil
	}
	return &n.lookahead
}

// notingStarter is a [receiver.Starter] that tells the node's lookahead of each event.
type notingStarter struct {
	node *Node
	next receiver.Starter
}

func (s notingStarter) Start(ctx context.Context, ev event.Event) error {
	s.node.lookahead.Note(s.node.Config(), ev)
	return s.next.Start(ctx, ev)
}
