package store

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

func testHolds(t *testing.T, s *Store) {
	source := uniqueSource()
	longAgo := noon.AddDate(-20, 0, 0)
	for resource, parent := range map[string]string{"held": "", "held/part": "held", "finished": ""} {
		ev := event.Event{ID: resource, Source: source, Type: "t", Resource: resource, ReceivedAt: longAgo, Body: []byte("{}")}
		_, err := s.Record(t.Context(), ev, scheme.Change{Parent: parent})
		checkNoError(t, err)
	}
	countKept := func() (count int) {
		checkNoError(t, s.query(t.Context(), scanInto(&count), `SELECT count(*) FROM perch_timeline WHERE source = $1`, source))
		return count
	}
	var listingErr error
	unfinished := event.Event{Source: source, Resource: "held"}
	p := Pruner{
		Store:          s,
		WorkflowExists: func(context.Context, string) (bool, error) { return true, nil },
		Unfinished: func(context.Context, time.Time) iter.Seq2[event.Event, error] {
			return func(yield func(event.Event, error) bool) { yield(unfinished, listingErr) }
		},
	}
	cutoff := longAgo.Add(time.Hour)

	listingErr = errors.New("the server is down")
	checkEqual(t, errors.Is(p.prune(t.Context(), cutoff), listingErr), true)
	checkEqual(t, countKept(), 3)

	listingErr = nil
	for range 2 {
		checkNoError(t, p.prune(t.Context(), cutoff))
		checkEqual(t, countKept(), 2)
		cutoff = cutoff.Add(2 * holdLength)
	}

	unfinished = event.Event{}
	checkNoError(t, p.prune(t.Context(), cutoff))
	checkEqual(t, countKept(), 0)
}

func testEndlessWaits(t *testing.T, s *Store) {
	ev := event.Event{Source: uniqueSource(), Resource: "r", Type: "t", ReceivedAt: noon}
	for _, id := range []string{"watching", "terminated"} {
		wait := Wait{Source: ev.Source, Resource: ev.Resource, WorkflowID: id, Step: "h/s", Types: []string{"t"}, Deadline: NoDeadline}
		checkNoError(t, s.Watch(t.Context(), wait))
	}
	workflowExists := func(_ context.Context, id string) (bool, error) { return id != "terminated", nil }
	checkNoError(t, s.PruneBodies(t.Context(), time.Now().Add(time.Hour), workflowExists))
	waits, err := s.Waiters(t.Context(), ev, "")
	checkNoError(t, err)
	checkEqual(t, waits, []Wait{{Source: ev.Source, Resource: ev.Resource, WorkflowID: "watching", Step: "h/s", Types: []string{"t"}}})
	checkNoError(t, s.Unwatch(t.Context(), waits[0]))
}

func TestTheDelayBeforeTheNextCheckFollowsTheRetention(t *testing.T) {
	const day = 24 * time.Hour
	for retention, want := range map[time.Duration]time.Duration{0: time.Minute, time.Hour: 2 * time.Minute, 30 * day: day, 365 * day: day} {
		cutoff := time.Now().Add(-retention)
		checkEqual(t, nextCheck(cutoff).Sub(cutoff).Round(time.Minute), want)
	}
}
