package ops

import (
	"context"
	"strings"
	"time"

	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/glob"
)

// duplicateCheckTimeout is how long to wait for Temporal to say whether it also
// has a spooled event. It is short, because Temporal is often unavailable when
// events are in the spool.
const duplicateCheckTimeout = time.Second

// findSpooled returns the event if only the spool has it, and
// nil otherwise. Call it before looking in Temporal: an event only moves from
// the spool to Temporal, so looking in that order cannot miss it.
func (s *Service) findSpooled(ctx context.Context, id string) (*spool.Row, error) {
	if s.Spool == nil {
		return nil, nil
	}
	row, err := s.Spool.Find(ctx, id)
	if row == nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, duplicateCheckTimeout)
	defer cancel()
	if _, err := s.summary(ctx, id); err == nil {
		// The spooled copy is a duplicate. Drop deletes it if it is dead-lettered, since nothing else would.
		return nil, s.Spool.Drop(ctx, *row)
	}
	return row, nil
}

// spooledDetail describes an event that is in the spool. It counts as running
// while it is queued, and as failed once it is dead-lettered.
func spooledDetail(row spool.Row) Detail {
	detail := Detail{
		Event: Event{
			ID:         row.WorkflowID(),
			Source:     row.Source,
			Type:       row.Type,
			State:      plan.Running,
			ReceivedAt: row.ReceivedAt,
			Resource:   row.Resource,
			Spooled:    true,
		},
		Report: plan.Report{Handlers: []plan.HandlerReport{}},
		Note:   "in the spool, waiting to start",
	}
	if row.DeadLetterReason != "" {
		detail.State = plan.Failed
		detail.Note = "dead-lettered in the spool: " + row.DeadLetterReason
	}
	return detail
}

// listDeadLetters returns the spool's dead-lettered events that match the
// filter, which must be valid. It considers only the first [MaxPage] of them.
func (s *Service) listDeadLetters(ctx context.Context, filter Filter) ([]Event, error) {
	if s.Spool == nil || !filter.canMatchDeadLetters() {
		return nil, nil
	}
	rows, err := s.Spool.DeadLetters(ctx, MaxPage)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	var events []Event
	for _, row := range rows {
		if ev := spooledDetail(row).Event; filter.matchesDeadLetter(ev, now) {
			events = append(events, ev)
		}
	}
	return events, nil
}

// canMatchDeadLetters reports whether any dead-lettered event could match. Such
// an event is failed and has no workflow, so it has no handler, cause or start time.
func (f *Filter) canMatchDeadLetters() bool {
	needsWorkflow := f.Handler != "" || f.Cause != "" || f.StartedSince != "" || f.ReplayOf != ""
	includesFailed := f.State == "" || strings.Contains(f.State, string(plan.Failed))
	return includesFailed && !needsWorkflow
}

// matchesKeys tests the filter's type, source and resource.
func (f *Filter) matchesKeys(eventType, source, resource string) bool {
	return (f.Type == "" || glob.Match(f.Type, eventType)) &&
		(f.Source == "" || f.Source == source) &&
		// The slashes make the filter match the resource itself and its parts, but not a longer key.
		(f.Resource == "" || strings.HasPrefix(resource+"/", text.Key(f.Resource)+"/"))
}

// matchesDeadLetter tests the fields that canMatchDeadLetters does not, except Where. The filter must be valid.
func (f *Filter) matchesDeadLetter(ev Event, now time.Time) bool {
	if !f.matchesKeys(ev.Type, ev.Source, ev.Resource) {
		return false
	}
	since, _, _ := f.parsePeriod(f.Since, now)
	if f.Since != "" && ev.ReceivedAt.Before(since) {
		return false
	}
	_, until, _ := f.parsePeriod(f.Until, now)
	return f.Until == "" || !ev.ReceivedAt.After(until)
}
