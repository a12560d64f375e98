package spool

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/perch/perch/event"
)

const (
	// maxCommitEvents is how many events may share one commit, and so one disk sync.
	maxCommitEvents = 1024
	// maxBatchBytes is the size at which a commit or a read stops taking more events.
	maxBatchBytes = 16 << 20
)

var (
	errFull      = errors.New("the spool is full; check that Temporal is taking events, or raise --spool-size")
	errClassFull = errors.New("the spool is nearly full, and keeps the rest of its space for other kinds of event; " +
		"wait for it to drain, or raise --spool-size")
)

// pendingWrite is an event that is waiting to be committed.
type pendingWrite struct {
	event       event.Event
	class       classKey
	workflowID  string
	traceparent string
	header      []byte
	body        []byte
	// done receives the result of the commit.
	done chan error
}

func (w *pendingWrite) size() int64 { return int64(len(w.header) + len(w.body)) }

// enqueue adds an event to the queue, and returns once it is synced to disk.
// If ctx ends first, enqueue fails, but the event may still be written.
func (s *Spool) enqueue(ctx context.Context, ev event.Event, class classKey) error {
	header, err := ev.MarshalJSON()
	if err != nil {
		return err
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	w := &pendingWrite{
		event:       ev,
		class:       class,
		workflowID:  ev.WorkflowID(),
		traceparent: carrier["traceparent"],
		header:      s.opts.Keys.Encrypt(addChecksum(header, ev.Body)),
		body:        s.opts.Keys.Encrypt(ev.Body),
		done:        make(chan error, 1),
	}

	select {
	case s.writes <- w:
	case <-ctx.Done():
		return fmt.Errorf("spooling: %w", ctx.Err())
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("spooling: %w", ctx.Err())
	}
}

// writeLoop commits events until the spool is closed. The events that arrive
// during one commit are written together in the next (a group commit).
func (s *Spool) writeLoop() {
	for {
		select {
		case <-s.closed:
			return
		case first := <-s.writes:
			group := []*pendingWrite{first}
			size := first.size()
			for len(s.writes) > 0 && len(group) < maxCommitEvents && size < maxBatchBytes {
				next := <-s.writes
				group = append(group, next)
				size += next.size()
			}
			s.commit(group)
		}
	}
}

// commit writes the events that have room in one transaction, and
// rejects the others. Every write in the group receives its result.
func (s *Spool) commit(group []*pendingWrite) {
	accepted := s.admit(group)
	if len(accepted) == 0 {
		return
	}
	err := s.insert(accepted, s.snapshot().lastSeq+1)
	if err != nil {
		err = fmt.Errorf("spooling: %w", err)
	}
	s.update(func(st *state) {
		if err != nil {
			st.recordWriteError(err)
			return
		}
		for _, w := range accepted {
			st.lastSeq++
			st.add(w.class, w.event.Tenant, newEntry(st.lastSeq, w.workflowID, w.event, w.size()))
		}
		st.totalAdded += int64(len(accepted))
		st.wakeDrains()
	})
	for _, w := range accepted {
		w.done <- err
	}
}

// admit returns the writes that have room, and gives the others their errors.
//
// In the last tenth of the spool, a lane may grow only while it is smaller than the space that is
// left. So a large class stops there, and however many small ones there are, they leave room for another.
func (s *Spool) admit(group []*pendingWrite) (accepted []*pendingWrite) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := &s.state
	free := s.opts.MaxBytes - st.usedBytes()
	for _, w := range group {
		left := free - w.size()
		switch {
		case left < 0:
			st.recordWriteError(errFull)
			w.done <- errFull
		case left < s.opts.MaxBytes/10 && st.bytesLike(w.event) > left:
			w.done <- errClassFull // The node stays ready, because it can take other events.
		default:
			accepted = append(accepted, w)
			free = left
		}
	}
	return accepted
}

// insert writes events in one transaction, and numbers them from firstSeq.
func (s *Spool) insert(writes []*pendingWrite, firstSeq int64) error {
	if err := s.opts.CheckFile(); err != nil {
		return err
	}
	// The driver sends a nil body as NULL, which the column does not allow.
	const statement = `INSERT INTO events (seq, id, trace, header, body) VALUES (?, ?, ?, ?, coalesce(?, x''))`
	return s.transact(func(tx *sql.Tx) error {
		for i, w := range writes {
			seq := firstSeq + int64(i)
			if _, err := tx.Exec(statement, seq, w.workflowID, w.traceparent, w.header, w.body); err != nil {
				return err
			}
		}
		return nil
	})
}

// recordWriteError keeps the error for [Spool.Ready] to report.
func (st *state) recordWriteError(err error) {
	st.writeErr = err
	st.writeErrAt = time.Now()
}
