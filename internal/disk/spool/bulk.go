package spool

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/event"
)

const (
	// maxBulkSize is the most events that are recorded at once.
	maxBulkSize = 5000
	// bulkBatchTime is how long a batch should take, including its wait for the other drain. A small class waits that long for its turn.
	bulkBatchTime = 4 * time.Second
	// minBulkSize keeps a slow store from getting a transaction for each event.
	minBulkSize = 100
	// bulkDrains is two, so that one batch is read and evaluated while another is written.
	bulkDrains = 2
	// bulkGatherTime is the wait after a batch that was not full, so that a steady stream does not cost a commit for each event.
	bulkGatherTime = 20 * time.Millisecond
)

// Bulk records events without a workflow for each.
type Bulk interface {
	// MayRecord reports whether any event of this source and type can be recorded that way. It must be quick.
	MayRecord(source, eventType string) bool
	// NeedsWorkflow reports whether such an event is known to need a workflow all the same. It may miss some.
	NeedsWorkflow(event.Event) bool
	// Record records the events that it can, and reports for each whether it needs a workflow instead.
	// After an error it is called again with the same events.
	Record(context.Context, []event.Event) (needsWorkflow []bool, err error)
}

// isBulk reports whether a class goes to the bulk drain.
func (s *Spool) isBulk(class classKey) bool {
	return s.opts.Bulk != nil && !class.needsWorkflow && s.opts.Bulk.MayRecord(class.source, class.eventType)
}

// classOnArrival returns an event's class. One that needs a workflow is set apart at once, so that it does not wait for a batch.
func (s *Spool) classOnArrival(ev event.Event) classKey {
	class := classOf(ev)
	class.needsWorkflow = s.isBulk(class) && s.opts.Bulk.NeedsWorkflow(ev)
	return class
}

// bulkDrain is one of the goroutines that record events in bulk.
type bulkDrain struct {
	spool *Spool
	held  *heldIDs
	// size is the most events that its next batch may have.
	size int
}

// heldIDs holds the ids in the batches that are being recorded.
type heldIDs struct {
	mu  sync.Mutex
	ids map[string]bool
}

// take takes a batch, without the repeats of ids that another drain has. One that
// overtook its first delivery would change the event's time of arrival.
func (d *bulkDrain) take(ctx context.Context) (batch, error) {
	d.held.mu.Lock()
	defer d.held.mu.Unlock()
	b, err := d.spool.takeBatch(ctx, selection{size: d.size, fromLarge: d.size, wants: d.spool.isBulk})
	b.rows = slices.DeleteFunc(b.rows, func(row Row) bool { return d.held.ids[row.WorkflowID()] })
	for _, row := range b.rows {
		d.held.ids[row.WorkflowID()] = true
	}
	return b, err
}

// release returns the rows that are left of a batch to the queue, and gives up their ids.
func (d *bulkDrain) release(b batch) {
	d.held.mu.Lock()
	defer d.held.mu.Unlock()
	d.spool.release(b)
	for _, row := range b.rows {
		delete(d.held.ids, row.WorkflowID())
	}
}

// drain records one batch, and passes the events that need a workflow on to the other drain.
func (d *bulkDrain) drain(ctx context.Context) (rest time.Duration, err error) {
	s := d.spool
	began := time.Now()
	b, err := d.take(ctx)
	defer d.release(b)
	if err != nil || len(b.rows) == 0 {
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
		d.narrowDown(b.rows)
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
	if len(b.claims) < d.size {
		rest = bulkGatherTime
	}
	d.resize(time.Since(began))
	return rest, s.finishBatch(recorded, nil)
}

// resize follows a batch that has succeeded. Recording gets slower as the store grows.
func (d *bulkDrain) resize(took time.Duration) {
	if took > bulkBatchTime && d.size > minBulkSize {
		d.size = max(d.size*3/4, minBulkSize)
	} else if took < bulkBatchTime/2 || d.size < minBulkSize {
		d.size = min(d.size*3/2+1, maxBulkSize)
	}
}

// narrowDown follows a batch that has failed. One event may be the cause, and must not stop the rest for ever.
// So the batches shrink, and an event that fails alone gets a workflow, which can show its failure.
func (d *bulkDrain) narrowDown(failed []Row) {
	if d.size > 1 {
		d.size /= 2
		return
	}
	d.spool.passOn(failed)
	d.size = maxBulkSize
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
