package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/perch/perch/internal/plan"
)

// A handler with `order` is queued in the store while it is planned. It runs when a signal says
// that it holds its key, and it gives the key up only when what it has done is saved in its history.

const (
	// orderStep stands in for a step's id where waiting for the turn is what fails.
	orderStep = "order"
	// firstTurnCheck is how long a handler waits for its signal before it asks the store, in case
	// that has lost its place. Each later wait is twice as long, up to maxTurnCheck.
	firstTurnCheck = time.Hour
	maxTurnCheck   = 7 * 24 * time.Hour
)

// isGranted reports whether a turn has been granted. It keeps the tickets of the signals that it reads, which may be for other handlers.
func (r *run) isGranted(ctx workflow.Context, turn *plan.Turn) bool {
	signals := workflow.GetSignalChannel(ctx, plan.SignalTurn)
	for ticket := int64(0); signals.ReceiveAsync(&ticket); {
		r.grantedTickets = append(r.grantedTickets, ticket)
	}
	return turn.Granted || slices.Contains(r.grantedTickets, turn.Ticket)
}

func (h *handler) turnRequest(ctx workflow.Context) plan.TurnRequest {
	request := plan.Request{Event: h.run.event, OnlyHandler: h.Name, Resource: h.resource, Now: workflow.Now(ctx).UTC()}
	return plan.TurnRequest{Request: request, Ticket: h.turn.Ticket}
}

// awaitTurn waits until the handler holds its key.
func (h *handler) awaitTurn(ctx workflow.Context) error {
	if h.turn == nil {
		return nil
	}
	isGranted := func() bool { return h.run.isGranted(ctx, h.turn) }
	h.isQueued = true
	defer func() { h.isQueued = false }()
	for delay := firstTurnCheck; !isGranted(); delay = min(2*delay, maxTurnCheck) {
		granted, err := h.run.await(ctx, delay, h.Name+plan.TurnTimerSuffix, isGranted)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		h.clock = workflow.Now(ctx)
		h.hasUnsavedAttempt = false // Waiting ended the workflow task, which saved its results.
		if !granted {
			if err := h.takeTurn(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitFirstTurn is [handler.awaitTurn] before the steps. As after any other wait, `resource` is then read
// again, unless a step has run, whose retry has to send the same request.
func (h *handler) awaitFirstTurn(ctx workflow.Context) error {
	hasToWait := h.turn != nil && !h.turn.Granted
	if err := h.awaitTurn(ctx); err != nil || !hasToWait || len(h.progress) > 0 {
		return err
	}
	return h.refreshResource(ctx)
}

// takeTurn asks the store for the handler's turn. If the handler has lost its place and is now late, it fails with a reason to skip.
func (h *handler) takeTurn(ctx workflow.Context) error {
	turn, err := runInternal[plan.Turn](ctx, h.run, h.Name+": take a turn", plan.ActivityTakeTurn, h.turnRequest(ctx))
	if err != nil {
		return err
	}
	if turn.SkipReason != "" {
		h.skipReason = turn.SkipReason
		return temporal.NewNonRetryableApplicationError(turn.SkipReason, "", nil)
	}
	turn.Blocks = h.turn.Blocks
	h.turn = &turn
	return nil
}

// regainTurn is called before each side effect. A workflow that was terminated has lost
// its key, so after the reset that resumes it, the handler has to wait for its turn again.
func (h *handler) regainTurn(ctx workflow.Context) error {
	if h.turn == nil || h.isInOnFailure() {
		return nil
	}
	h.turnChecks++
	if !isAfterReset(ctx, fmt.Sprintf("turn %s#%d", h.Name, h.turnChecks)) {
		return nil
	}
	if err := h.takeTurn(ctx); err != nil {
		return err
	}
	return h.awaitTurn(ctx)
}

// endFailedTurn is called when a failed handler has run its on_failure steps.
func (h *handler) endFailedTurn(ctx workflow.Context) {
	if h.turn.Blocks {
		h.endTurn(ctx, plan.KeepBlocked)
	} else {
		h.endTurn(ctx, plan.ReleaseNow)
	}
}

// leaveQueue is called when the handler has ended. One that has failed stays as it is until its workflow closes.
func (h *handler) leaveQueue(ctx workflow.Context) {
	switch {
	case h.turn == nil, h.state == plan.Failed:
	case h.hasUnsavedAttempt && !h.run.wakesLater:
		// A handler with a turn makes inline attempts only if it is alone, so the workflow is about to close, which saves the result.
		h.endTurn(ctx, plan.ReleaseWhenClosed)
	default:
		h.endTurn(ctx, plan.ReleaseNow)
	}
}

// endTurn tells the store that the handler has stopped running. If it fails, the key is released when the workflow closes.
func (h *handler) endTurn(ctx workflow.Context, ending plan.TurnEnding) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	r := h.run
	if h.hasUnsavedAttempt && ending != plan.ReleaseWhenClosed {
		// After a crash, the attempt would be repeated while the next event runs. Waiting ends the workflow task, which saves it.
		if r.sleep(ctx, time.Millisecond, h.Name+": save") != nil {
			return
		}
		h.hasUnsavedAttempt = false
	}
	request := h.turnRequest(ctx)
	request.Ending = ending
	if _, err := runInternal[struct{}](ctx, r, h.Name+": end its turn", plan.ActivityEndTurn, request); err == nil && ending != plan.KeepBlocked {
		h.turn = nil
	}
}
