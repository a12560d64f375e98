// Package breaker notices that a destination is down, and then lets only a few attempts reach it.
//
// It does not refuse attempts. It keeps the worker from taking them, so the others stay in the
// destination's task queue, where they cost nothing and use up none of their retries.
package breaker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Threshold is the number of different events whose attempts, in a row, must find a destination down.
	Threshold = 20
	// ProbeInterval is the time between two attempts while a breaker is open.
	ProbeInterval = 2 * time.Second
	// ProblemKind is the kind of the problem that is listed for an open breaker.
	ProblemKind = "outage"
)

// Outage describes a destination whose breaker is open.
type Outage struct {
	Destination string `json:"destination"`
	// Since is when the breaker opened.
	Since time.Time `json:"since"`
	// LastError is that of the latest attempt.
	LastError string `json:"last_error"`
}

// Set holds the breakers of one process. The zero value is ready to use, and it is
// safe for concurrent use. In a nil set, every breaker stays closed.
type Set struct {
	mu sync.Mutex
	// failing holds the destinations whose latest attempt found them down.
	failing map[string]*failing
}

type failing struct {
	// Outage has no time until the breaker opens.
	Outage
	// events holds the ids of the events that have failed in a row, until there are enough.
	events map[string]bool
	// probeAt is when the next step may be taken from the queue.
	probeAt time.Time
	// changed is closed when the breaker closes, or probeAt moves closer.
	changed chan struct{}
}

func (f *failing) isOpen() bool { return f != nil && !f.Since.IsZero() }

// RecordDown notes an attempt that met a connection error or a timeout, or a gateway that had met one.
func (s *Set) RecordDown(destination, eventID, message string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing == nil {
		s.failing = map[string]*failing{}
	}
	f := s.failing[destination]
	if f == nil {
		f = &failing{Outage: Outage{Destination: destination}, events: map[string]bool{}, changed: make(chan struct{})}
		s.failing[destination] = f
	}
	f.LastError = message
	if f.isOpen() {
		return
	}
	f.events[eventID] = true
	if len(f.events) >= Threshold {
		f.events = nil
		f.Since = time.Now().UTC()
		f.probeAt = time.Now().Add(ProbeInterval)
	}
}

// Close closes a destination's breaker, and forgets its failures. Call it when the destination has answered.
func (s *Set) Close(destination string) {
	s.CloseFunc(func(name string) bool { return name == destination })
}

// CloseFunc is [Set.Close] for each failing destination that a function selects.
func (s *Set) CloseFunc(selects func(destination string) bool) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.failing, func(name string, f *failing) bool {
		if !selects(name) {
			return false
		}
		close(f.changed)
		return true
	})
}

// Wait returns when the next step may be taken from a destination's queue, or fails when ctx ends.
func (s *Set) Wait(ctx context.Context, destination string) error {
	for {
		delay, changed := s.takeTurn(destination)
		if delay <= 0 {
			return nil
		}
		select {
		case <-time.After(delay):
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeTurn returns no delay if a step may be taken now.
func (s *Set) takeTurn(destination string) (delay time.Duration, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.failing[destination]
	if !f.isOpen() {
		return 0, nil
	}
	if delay = time.Until(f.probeAt); delay <= 0 {
		f.probeAt = time.Now().Add(ProbeInterval)
	}
	return delay, f.changed
}

// Bypass is called for a step that the breaker is not to hold back. It lets the next step be taken at
// once. Such steps are at the front of their queue, so they all run before the next probe.
func (s *Set) Bypass(destination string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.failing[destination]; f.isOpen() {
		f.probeAt = time.Now()
		close(f.changed)
		f.changed = make(chan struct{})
	}
}

// IsOpen reports whether a destination's breaker is open.
func (s *Set) IsOpen(destination string) bool {
	return slices.ContainsFunc(s.Outages(), func(o Outage) bool { return o.Destination == destination })
}

// Outages lists the destinations whose breakers are open, by name.
func (s *Set) Outages() (outages []Outage) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.failing {
		if f.isOpen() {
			outages = append(outages, f.Outage)
		}
	}
	slices.SortFunc(outages, func(a, b Outage) int { return strings.Compare(a.Destination, b.Destination) })
	return outages
}
