package alerts

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/plan"
)

const (
	// refusalWindow is the time over which refused requests are counted.
	refusalWindow = 5 * time.Minute
	// snapshotTimeout limits the queries of one check.
	snapshotTimeout = 15 * time.Second
)

// The kinds of [Alert].
const (
	kindHandler     = "handler"
	kindRefusals    = "refusals"
	kindBacklog     = "backlog"
	kindSpool       = "spool"
	kindEndpoint    = "endpoint"
	kindBlockedKeys = "blocked_keys"
	kindQueued      = "queued"
)

// kindAlerts is the kind of the problem that alerts cannot be posted. It is never posted
// itself, because it has ended by the time that a post arrives.
const kindAlerts = "alerts"

// snapshot holds everything that one check looks at.
type snapshot struct {
	overview    ops.Overview
	info        ops.Info
	failures    ops.Failures
	failuresErr error
	refusals    []monitor.Refusal // newest first
}

// findings are the result of one check.
type findings struct {
	// problems holds the text of an alert for each current problem.
	problems map[alertKey]string
	// unknownKinds holds the kinds of alert whose data was unavailable. Their alerts are not resolved.
	unknownKinds map[string]bool
}

func (f findings) addProblem(kind, subject, format string, args ...any) {
	f.problems[alertKey{kind: kind, subject: subject}] = fmt.Sprintf(format, args...)
}

func (w *Watcher) takeSnapshot(ctx context.Context) snapshot {
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()

	var snap snapshot
	snap.overview = w.Server.Overview(ctx, refusalWindow)
	snap.info = w.Server.Info(ctx)
	snap.failures, snap.failuresErr = w.Server.Failures(ctx)
	snap.refusals = w.Server.Refusals(ctx).Refusals
	return snap
}

// evaluate applies every rule to the snapshot.
func (w *Watcher) evaluate(snap snapshot, settings *config.Alerts) findings {
	found := findings{problems: map[alertKey]string{}, unknownKinds: map[string]bool{}}
	w.checkHandlers(snap, found)
	checkRefusals(snap, settings.Refusals, found)
	checkBacklog(snap, settings.BacklogAge, found)
	checkFlow(snap, settings.BacklogAge, found)
	checkSpool(snap, found)
	checkEndpoints(snap, found)
	for _, p := range snap.info.Problems {
		if p.Kind != kindAlerts {
			found.addProblem(p.Kind, p.Subject, "%s", strings.TrimSpace(p.Message+". "+p.Fix))
		}
	}
	return found
}

// checkHandlers reports a handler with failed events at once. A handler whose
// events are only retrying is reported at the second check in a row, so that a
// brief outage raises no alert.
func (w *Watcher) checkHandlers(snap snapshot, found findings) {
	if snap.failuresErr != nil {
		found.unknownKinds[kindHandler] = true
		return
	}
	type summary struct {
		counts map[plan.State]int64
		cause  string // the cause of the handler's first group
	}
	handlers := map[string]summary{}
	for _, group := range snap.failures.Groups {
		for _, name := range group.Handlers() {
			if _, seen := handlers[name]; !seen {
				handlers[name] = summary{counts: map[plan.State]int64{}, cause: group.Cause}
			}
			handlers[name].counts[group.State] += group.Count
		}
	}

	wasFailing := w.failingHandlers
	w.failingHandlers = map[string]bool{}
	for name, handler := range handlers {
		w.failingHandlers[name] = true
		if handler.counts[plan.Failed] > 0 || wasFailing[name] {
			found.addProblem(kindHandler, name, "The handler %s is failing: %d failed, %d retrying (%s).",
				name, handler.counts[plan.Failed], handler.counts[plan.Retrying], handler.cause)
		}
	}
}

func checkRefusals(snap snapshot, threshold int64, found findings) {
	var refused int64
	for _, point := range snap.overview.Series {
		refused += point.Refused
	}
	if refused >= threshold && len(snap.refusals) > 0 {
		found.addProblem(kindRefusals, "", "%d requests were refused in five minutes, the latest because %s.",
			refused, snap.refusals[0].Cause)
	}
}

// checkBacklog can report a problem while Temporal is unavailable, because the
// backlog includes the spool.
func checkBacklog(snap snapshot, maxAge time.Duration, found findings) {
	if snap.overview.Error != "" {
		found.unknownKinds[kindBacklog] = true
	}
	backlog := snap.overview.Backlog
	age := time.Duration(backlog.OldestAge) * time.Second
	if age >= maxAge {
		found.addProblem(kindBacklog, "", "The backlog has %d waiting, the oldest for %v.", backlog.Depth, age)
	}
}

// checkFlow reports the handlers that have blocked keys, and those whose queues or groups have waited too long.
func checkFlow(snap snapshot, maxAge time.Duration, found findings) {
	if snap.overview.FlowError != "" {
		found.unknownKinds[kindBlockedKeys] = true
		found.unknownKinds[kindQueued] = true
	}
	for _, h := range snap.overview.Flow {
		if h.BlockedKeys > 0 {
			found.addProblem(kindBlockedKeys, h.Handler,
				"The handler %s has keys that a failure blocks: %d, with %d queued in all; run perch flow.", h.Handler, h.BlockedKeys, h.Queued)
		}
		if overdue := time.Duration(h.Overdue) * time.Second; overdue >= maxAge {
			found.addProblem(kindQueued, h.Handler, "The handler %s has an event or a group that is %v overdue; run perch flow.", h.Handler, overdue)
		}
	}
}

func checkSpool(snap snapshot, found findings) {
	if stats := snap.info.Spool; stats != nil && stats.DeadLettered > 0 {
		found.addProblem(kindSpool, "",
			"Temporal refused %d events, which are dead-lettered; run perch events list --state failed.", stats.DeadLettered)
	}
}

func checkEndpoints(snap snapshot, found findings) {
	for _, source := range snap.info.Sources {
		if source.Endpoint == nil {
			continue
		}
		switch source.Endpoint.KnownStatus() {
		case bird.Paused:
			found.addProblem(kindEndpoint, source.Name,
				"Bird has paused the endpoint of %s. New events are being lost; run perch bird connect.", source.Name)
		case "":
			found.unknownKinds[kindEndpoint] = true
			found.unknownKinds[bird.ProblemKind] = true
		}
	}
}

// resolvedText returns the text of the alert that says that a problem has ended.
func resolvedText(key alertKey) string {
	switch key.kind {
	case kindHandler:
		return "The handler " + key.subject + " has no more failed or retrying events."
	case kindRefusals:
		return "Refusals are back to normal."
	case kindBacklog:
		return "The backlog has caught up."
	case kindBlockedKeys:
		return "The handler " + key.subject + " has no more blocked keys."
	case kindQueued:
		return "The queues and groups of the handler " + key.subject + " have caught up."
	case kindSpool:
		return "The spool has no more dead-lettered events."
	case kindEndpoint:
		return "The endpoint of " + key.subject + " at Bird is no longer paused."
	case breaker.ProblemKind:
		return "The destination " + key.subject + " is answering again."
	case bird.ProblemKind:
		return "The watchdog of " + key.subject + " has checked its endpoint at Bird, without an error."
	default:
		return "The problem with the " + strings.TrimSpace(key.kind+" "+key.subject) + " has ended."
	}
}
