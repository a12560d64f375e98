package spool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.temporal.io/api/serviceerror"
	"golang.org/x/sync/semaphore"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/text"
)

const (
	// drainBatchSize is how many events are started before their rows are deleted.
	// After a crash they are started again, and Temporal rejects them as duplicates.
	drainBatchSize = 64
	// drainConcurrency is how many starts may be in flight. It is lower than the
	// worker's concurrency at each later stage, so a backlog stays here, on disk,
	// and does not move into Temporal.
	drainConcurrency = 12
	// drainBytes limits the size of the bodies whose starts are in flight. Temporal's
	// client and server hold about ten copies of a body while its workflow starts.
	drainBytes = 3 << 20
	// maxBatchFailures is how many starts may fail before the rest of a batch is skipped.
	maxBatchFailures = 2 * drainConcurrency
	// retryDelay is the wait after a batch that made no progress.
	retryDelay = 500 * time.Millisecond

	// burstRate is the number of events spooled per second above which large classes
	// are drained slowly, to leave the CPU to incoming requests.
	burstRate = 1000
	// burstDelay is the wait between two starts from large classes during a burst.
	burstDelay = 100 * time.Millisecond

	// maxEventFailures is how many times an event may fail while other events
	// start. Its next failure dead-letters it.
	maxEventFailures = 10
	// maxReasonBytes limits the error text that is stored with a dead-lettered event.
	maxReasonBytes = 500

	// shrinkAfterBytes is how much must have been deleted before the write-ahead log is truncated.
	shrinkAfterBytes = 1 << 20
)

// errNotTried is the result for an event that was skipped because its batch ended early.
var errNotTried = errors.New("not tried")

// Drain empties the queue until ctx ends. While Temporal or the store is unavailable,
// it logs one warning and keeps trying.
func (s *Spool) Drain(ctx context.Context) {
	var drains sync.WaitGroup
	defer drains.Wait()
	if s.opts.Bulk != nil {
		var isFailing atomic.Bool
		held := heldIDs{ids: map[string]bool{}}
		for range bulkDrains {
			bulk := bulkDrain{spool: s, held: &held, size: maxBulkSize}
			drains.Go(func() { s.repeat(ctx, &isFailing, bulk.drain) })
		}
	}

	failuresBySeq := map[int64]int{}
	arrivals := burstDetector{checkedAt: time.Now()}
	s.repeat(ctx, new(atomic.Bool), func(ctx context.Context) (rest time.Duration, err error) {
		fromLarge := drainBatchSize
		if arrivals.isBurst(s.snapshot().totalAdded) {
			fromLarge = 1
			rest = burstDelay
		}
		count, err := s.drainBatch(ctx, fromLarge, failuresBySeq)
		switch count {
		case 0:
			s.shrink()
			return untilWoken, err
		case drainBatchSize:
			return 0, err // The small classes have more to start.
		}
		return rest, err
	})
}

// untilWoken is the rest of a drain that has found nothing to do.
const untilWoken time.Duration = -1

// repeat drains one batch after another. Each says how long to rest after it.
func (s *Spool) repeat(ctx context.Context, isFailing *atomic.Bool, drain func(context.Context) (rest time.Duration, err error)) {
	for ctx.Err() == nil {
		var woken <-chan struct{}
		s.update(func(st *state) { woken = st.woken })
		rest, err := drain(ctx)
		switch {
		case err != nil:
			rest = retryDelay
			if ctx.Err() == nil && !isFailing.Swap(true) {
				s.opts.Logger.Warn("events are being kept in the spool", "depth", s.depth(), "error", err)
			}
		case rest != untilWoken && isFailing.Swap(false):
			s.opts.Logger.Info("the spool is draining", "depth", s.depth())
		}

		if rest == untilWoken {
			// A new config can give a class to this drain.
			rest = retryDelay
		} else {
			woken = nil
		}
		select {
		case <-time.After(rest):
		case <-woken:
		case <-ctx.Done():
		}
	}
}

// burstDetector measures how fast events are being spooled.
type burstDetector struct {
	totalAdded int64
	checkedAt  time.Time
}

// isBurst reports whether events were spooled faster than burstRate since the previous call.
func (d *burstDetector) isBurst(totalAdded int64) bool {
	arrived := totalAdded - d.totalAdded
	// Over a very short interval, even a few events would look like a burst.
	elapsed := max(time.Since(d.checkedAt), burstDelay/2)
	d.totalAdded = totalAdded
	d.checkedAt = time.Now()
	return float64(arrived) > burstRate*elapsed.Seconds()
}

// drainBatch tries to start the events whose turn it is, returns their number, and keeps
// failuresBySeq up to date. A failed start is returned as an error only if no
// event of the batch was started or dead-lettered.
func (s *Spool) drainBatch(ctx context.Context, fromLarge int, failuresBySeq map[int64]int) (count int, err error) {
	needsWorkflows := func(class classKey) bool { return !s.isBulk(class) }
	b, err := s.takeBatch(ctx, selection{size: drainBatchSize, fromLarge: fromLarge, wants: needsWorkflows})
	defer s.release(b)
	rows := b.rows
	if err != nil || len(rows) == 0 {
		return len(b.claims), err
	}
	results := s.startRows(ctx, rows)
	anyStarted := slices.Contains(results, nil)

	var started, deadLettered []Row
	for i, row := range rows {
		err := results[i]
		switch {
		case err == nil:
			started = append(started, row)
			delete(failuresBySeq, row.seq)
		case errors.Is(err, errNotTried):
			// The event stays in the queue for the next batch.
		case isPermanent(err) || failuresBySeq[row.seq] >= maxEventFailures:
			row.DeadLetterReason = text.Clean(err.Error(), maxReasonBytes)
			deadLettered = append(deadLettered, row)
			delete(failuresBySeq, row.seq)
		case anyStarted && len(row.Body) <= plan.MaxInHistory:
			// Temporal took other events, so the problem is probably this one. That does not
			// follow for a larger body, which also needs the store to be available.
			failuresBySeq[row.seq]++
		}
	}
	if len(started) == 0 && len(deadLettered) == 0 {
		return len(rows), results[0]
	}
	return len(rows), s.finishBatch(started, deadLettered)
}

// isPermanent reports whether a start would fail in the same way if it were tried again.
func isPermanent(err error) bool {
	_, invalid := errors.AsType[*serviceerror.InvalidArgument](err)
	return invalid || errors.Is(err, errUnreadable)
}

// startRows starts the rows concurrently, and returns a result for each. A
// duplicate counts as a success. Once ctx has ended or maxBatchFailures starts
// have failed, the remaining rows get errNotTried.
func (s *Spool) startRows(ctx context.Context, rows []Row) []error {
	var failures atomic.Int32
	startRow := func(row Row) error {
		if ctx.Err() != nil || failures.Load() >= maxBatchFailures {
			return errNotTried
		}
		if row.Unreadable != nil {
			return row.Unreadable
		}
		traced := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": row.traceparent})
		err := s.startWorkflow(traced, row.Event)
		if errors.Is(err, event.ErrDuplicate) {
			s.opts.OnDuplicate(row.Event)
			return nil
		}
		if err != nil {
			failures.Add(1)
		}
		return err
	}

	results := make([]error, len(rows))
	inFlight := semaphore.NewWeighted(drainBytes)
	weightOf := func(i int) int64 { return min(rows[i].size, drainBytes) }
	// Each goroutine makes several starts, because growing a new stack costs a third as much as a start.
	next := make(chan int)
	var starters sync.WaitGroup
	for range min(len(rows), drainConcurrency) {
		starters.Go(func() {
			for i := range next {
				results[i] = startRow(rows[i])
				inFlight.Release(weightOf(i))
			}
		})
	}
	// Only the first delivery of an id is started. A repeat that overtook it would change the event's time of arrival.
	firstWithID := map[string]int{}
	var repeats []int
	for i, row := range rows {
		if _, isRepeat := firstWithID[row.WorkflowID()]; isRepeat && row.Unreadable == nil {
			repeats = append(repeats, i)
			continue
		}
		firstWithID[row.WorkflowID()] = i
		_ = inFlight.Acquire(context.WithoutCancel(ctx), weightOf(i)) // It fails only if its context ends.
		next <- i
	}
	close(next)
	starters.Wait()
	for _, i := range repeats {
		if results[firstWithID[rows[i].WorkflowID()]] == nil {
			s.opts.OnDuplicate(rows[i].Event)
		} else {
			results[i] = errNotTried
		}
	}
	return results
}

// shrink frees disk space after a burst by truncating the write-ahead log.
// The database file itself shrinks through auto_vacuum.
func (s *Spool) shrink() {
	if st := s.snapshot(); st.depth > 0 || st.freedBytes <= shrinkAfterBytes {
		return
	}
	s.update(func(st *state) { st.freedBytes = 0 })
	_, _ = s.db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`) // If this fails, a later checkpoint does the work.
}
