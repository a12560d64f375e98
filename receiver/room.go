package receiver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	// roomStep is how much room a request takes at a time. Its first step is free:
	// nearly every webhook is smaller, so a flood of large ones holds none of those up.
	roomStep = 16 << 10
	// roomForBodies is shared by all requests in flight.
	roomForBodies = 64 << 20
	// roomPatience leaves time to store the event before a sender gives up.
	roomPatience = 5 * time.Second
	// maxQueued bounds those that wait for room, which cannot tell if their client has left.
	maxQueued = 256
)

var errNoRoom = errors.New("too many large requests are in flight")

// room bounds the memory that bodies take. A request pays for the bytes that have
// come, not for those it announces, so one that stalls keeps nobody out.
type room struct {
	steps chan struct{}
	// overdraft lets one request read to its end when there is no room, or a room
	// full of half-read bodies would never empty.
	overdraft chan struct{}
	queued    atomic.Int32
}

func newRoom() *room {
	return &room{steps: make(chan struct{}, roomForBodies/roomStep), overdraft: make(chan struct{}, 1)}
}

// share is the room that one request holds.
type share struct {
	room      *room
	steps     int
	overdrawn bool
	waited    time.Duration
}

// readAll is [io.ReadAll], but takes room as it goes.
func (s *share) readAll(ctx context.Context, from io.Reader) ([]byte, error) {
	var parts [][]byte
	for {
		part, err := io.ReadAll(io.LimitReader(from, roomStep))
		if parts = append(parts, part); err == nil && len(part) < roomStep {
			return bytes.Join(parts, nil), nil
		}
		if err == nil && !s.overdrawn {
			err = s.grow(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *share) grow(ctx context.Context) error {
	select {
	case s.room.steps <- struct{}{}:
		s.steps++
		return nil
	default:
	}
	defer s.room.queued.Add(-1)
	if s.room.queued.Add(1) > maxQueued {
		return errNoRoom
	}
	began := time.Now()
	select {
	case s.room.steps <- struct{}{}:
		s.steps++
	case s.room.overdraft <- struct{}{}:
		s.overdrawn = true
	case <-time.After(roomPatience - s.waited):
		return errNoRoom
	case <-ctx.Done():
		return errNoRoom
	}
	s.waited += time.Since(began)
	return nil
}

func (s *share) release() {
	for range s.steps {
		<-s.room.steps
	}
	if s.overdrawn {
		<-s.room.overdraft
	}
}
