package spool

import "time"

// state is what the spool tracks in memory, so that it need not query its file.
// [Spool.mu] guards it.
type state struct {
	queue
	// deadLettered counts the dead-lettered events, and deadBytes is their size.
	deadLettered, deadBytes int64
	// woken is closed, and replaced, when the queue gets events.
	woken chan struct{}
	// lastSeq is the sequence number of the newest row.
	lastSeq int64
	// totalAdded counts the events spooled since Open.
	totalAdded int64
	// freedBytes is the size of the events drained since the write-ahead log was last truncated.
	freedBytes int64

	// writeErr is the error of the last write that failed, and writeErrAt is its time.
	writeErr   error
	writeErrAt time.Time
}

// usedBytes is the total size of the queued and dead-lettered events.
func (st *state) usedBytes() int64 { return st.bytes + st.deadBytes }

// countDeadLetter adds a row to the dead letters if sign is 1, and takes it away if sign is -1.
func (st *state) countDeadLetter(row Row, sign int64) {
	st.deadLettered += sign
	st.deadBytes += sign * row.size
}

func (st *state) wakeDrains() {
	close(st.woken)
	st.woken = make(chan struct{})
}

// update calls change with the state locked.
func (s *Spool) update(change func(*state)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// snapshot returns a copy of the state. Only its numbers may be read, and not its lanes.
func (s *Spool) snapshot() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Spool) depth() int64 { return s.snapshot().depth }
