package spool

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// notReadyPeriod is how long [Spool.Ready] reports a failed write.
const notReadyPeriod = 5 * time.Second

// Ready returns an error if a write has failed in the last few seconds, because
// the next event might not be stored either.
func (s *Spool) Ready() error {
	st := s.snapshot()
	if time.Since(st.writeErrAt) < notReadyPeriod {
		return st.writeErr
	}
	return nil
}

// Stats describes the contents of the spool.
type Stats struct {
	// Depth is the number of events that are waiting to be started.
	Depth int64 `json:"depth"`
	// DeadLettered is the number of events that could not be started, and wait for an operator.
	DeadLettered int64 `json:"set_aside"`
	// OldestAge is how many seconds the oldest waiting event has waited. It is zero if none is waiting.
	OldestAge float64 `json:"oldest_age_seconds"`
	// Bytes is the total size of the waiting and dead-lettered events.
	Bytes int64 `json:"bytes"`
	// MaxBytes is the size at which the spool is full.
	MaxBytes int64 `json:"max_bytes"`
}

// Stats returns the current statistics, without reading the file.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := &s.state
	stats := Stats{Depth: st.depth, DeadLettered: st.deadLettered, Bytes: st.usedBytes(), MaxBytes: s.opts.MaxBytes}
	for _, l := range st.allLanes() {
		stats.OldestAge = max(stats.OldestAge, l.age())
	}
	return stats
}

// age returns how many seconds the lane's oldest event has waited. It is zero if that cannot be read.
func (l *lane) age() float64 {
	if l.class.source == "" {
		return 0
	}
	return time.Since(l.oldest()).Round(time.Millisecond).Seconds()
}

// Backlog describes the waiting events of one class, or of one tenant in a class.
type Backlog struct {
	Source string `json:"source"`
	// Type and Tenant are [Others] for the events that came when there were too many of either.
	Type      string `json:"type"`
	Broadcast bool   `json:"broadcast,omitempty"`
	Tenant    string `json:"tenant,omitempty"`

	Depth     int64   `json:"depth"`
	OldestAge float64 `json:"oldest_age_seconds"`
	// Rate is how many events have left the spool each second, over about the last ten.
	Rate float64 `json:"rate_per_second"`
	// SecondsLeft is how long the waiting events take at that rate. It is absent if none are leaving.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
}

// minRate is the rate below which a backlog is taken to stand still.
const minRate = 0.01

// Backlogs returns the backlog of each class and tenant, largest first. The function may
// change the first four fields of each. Those that then agree in them are added up.
func (s *Spool) Backlogs(rename func(*Backlog)) (backlogs []Backlog) {
	now := time.Now()
	totals := map[Backlog]Backlog{}
	s.update(func(st *state) {
		for _, l := range st.allLanes() {
			name := Backlog{Source: l.class.source, Type: l.class.eventType, Broadcast: l.class.broadcast, Tenant: l.tenant}
			rename(&name)
			total := cmp.Or(totals[name], name)
			total.Depth += int64(len(l.entries))
			total.OldestAge = max(total.OldestAge, l.age())
			total.Rate += l.drained.perSecond(now)
			totals[name] = total
		}
	})
	for _, b := range totals {
		if b.Rate = math.Round(b.Rate/minRate) / (1 / minRate); b.Rate > 0 {
			b.SecondsLeft = math.Ceil(float64(b.Depth) / b.Rate)
		}
		backlogs = append(backlogs, b)
	}
	slices.SortFunc(backlogs, func(a, b Backlog) int {
		return cmp.Or(cmp.Compare(b.Depth, a.Depth), cmp.Compare(b.OldestAge, a.OldestAge))
	})
	return backlogs
}
