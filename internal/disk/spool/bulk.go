package spool

import (
	"context"
	"time"

	"github.com/perch/perch/event"
)

const (
	// bulkBatchSize is how many events are recorded at once. More would keep the store from other events for too long.
	bulkBatchSize = 2000
	// bulkDrains is two, so that one batch is read and evaluated while another is written.
	bulkDrains = 2
	// bulkGatherTime is the wait after a batch that was not full, so that a steady stream does not cost a commit for each event.
	bulkGatherTime = 20 * time.Millisecond
)

// Bulk records events without a workflow for each.
type Bulk interface {
	// MayRecord reports whether any event of this source and type can be recorded that way. It must be quick.
	MayRecord(source, eventType string) bool
	// Record records the events that it can, and reports for each whether it needs a workflow instead.
	// After an error it is called again with the same events.
	Record(context.Context, []event.Event) (needsWorkflow []bool, err error)
}

// isBulk reports whether a class goes to the bulk drain.
func (s *Spool) isBulk(class classKey) bool {
	return s.opts.Bulk != nil && !class.needsWorkflow && s.opts.Bulk.MayRecord(class.source, class.eventType)
}

// drainBulk records one batch, and passes the events that need a workflow on to the other drain.
func (s *Spool) drainBulk(ctx context.Context) (rest time.Duration, err error) {
	b, err := s.takeBatch(ctx, selection{size: bulkBatchSize, fromLarge: bulkBatchSize, wants: s.isBulk})
	defer s.release(b)
	if err != nil || len(b.claims) == 0 {
		return untilWoken, err
	}
	var readable, recorded, passedOn []Row
	var events []event.Event
	for _, row := range b.rows {
		if row.Unreadable != nil {
			passedOn = append(passedOn, row)
			continue
		}
		readable = append(readable, row)
		events = append(events, row.Event)
	}
	needsWorkflow, err := s.opts.Bulk.Record(ctx, events)
	if err != nil {
		return 0, err
	}
	for i, row := range readable {
		if needsWorkflow[i] {
			passedOn = append(passedOn, row)
		} else {
			recorded = append(recorded, row)
		}
	}
	s.passOn(passedOn)
	if len(b.claims) < bulkBatchSize {
		rest = bulkGatherTime
	}
	return rest, s.finishBatch(recorded, nil)
}

// passOn moves rows to the class that the bulk drain leaves alone.
func (s *Spool) passOn(rows []Row) {
	s.update(func(st *state) {
		for _, row := range rows {
			if e, found := st.remove(row.lane, row.seq); found {
				class := row.lane.class.classKey
				class.needsWorkflow = true
				e.isTaken = false
				st.add(class, row.lane.tenant, e)
				st.wakeDrains()
			}
		}
	})
}
