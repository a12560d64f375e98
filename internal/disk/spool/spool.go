// Package spool keeps verified events on disk while Temporal is overloaded, slow
// or unavailable, and starts their workflows later. Each class of events keeps its
// order, and the classes take turns, so a large backlog of one delays no other.
// Events that need no workflow are handed to a [Bulk] instead.
//
// The spool does not detect duplicates. It starts each event under the event's
// own workflow id, and Temporal rejects an id that it already has.
//
// An event that cannot be started is dead-lettered: it stays in the spool, but
// leaves the queue until an operator retries or drops it.
package spool

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/receiver"
)

// A direct start sends an event straight to Temporal, without writing it to the spool.
const (
	// maxDirectStarts is how many direct starts may be in flight. Further events are spooled.
	maxDirectStarts = 4
	// directStartTimeout is how long a request waits for a direct start before its event is spooled.
	directStartTimeout = time.Second
	// startTimeout limits each call to Temporal, for both direct and spooled events.
	startTimeout = 8 * time.Second
)

// errBusy means that a direct start was not tried, or took too long.
var errBusy = errors.New("too busy")

// Options configure a [Spool].
type Options struct {
	// Path is the SQLite file. It is created if it does not exist.
	Path string
	// Next starts an event's workflow in Temporal.
	Next receiver.Starter
	// Bulk records the events that need no workflow. It may be nil.
	Bulk Bulk
	// MaxBytes limits the total size of the spooled events. [Spool.Start] fails
	// for an event that has to be spooled and does not fit. The last tenth is kept for small classes.
	MaxBytes int64
	// Keys encrypt the spooled events. Nil means no encryption.
	Keys *encryption.Keys
	// Logger receives the spool's messages. Nil means [slog.Default].
	Logger *slog.Logger
	// CheckFile is called before each write. An error refuses the events, because the
	// file is gone and they would be lost with it. It may be nil.
	CheckFile func() error
	// OnDuplicate is called for each spooled event that Temporal already had. It may be nil.
	OnDuplicate func(event.Event)
}

// Spool is a [receiver.Starter] that wraps another one, and queues events on
// disk when that one cannot take them. It is safe for concurrent use.
type Spool struct {
	opts Options
	db   *sql.DB

	// directStarts is a semaphore that holds one token for each direct start in flight.
	directStarts chan struct{}
	// writes carries events to the goroutine that commits them.
	writes chan *pendingWrite
	// closed stops the goroutine that commits writes.
	closed chan struct{}

	// changing is held from before rows are changed or deleted until the state says so.
	changing sync.Mutex

	mu    sync.Mutex
	state state
}

// Open opens or creates the spool, and keeps any events that an earlier process
// left in it. Spooled events are started only while [Spool.Drain] runs.
func Open(ctx context.Context, opts Options) (*Spool, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	if opts.OnDuplicate == nil {
		opts.OnDuplicate = func(event.Event) {}
	}
	if opts.CheckFile == nil {
		opts.CheckFile = func() error { return nil }
	}
	s := &Spool{
		opts:         opts,
		db:           sqlite.Open(opts.Path, 1, "auto_vacuum(FULL)"),
		directStarts: make(chan struct{}, maxDirectStarts),
		writes:       make(chan *pendingWrite, maxCommitEvents),
		state:        state{queue: queue{byKey: map[classKey]*class{}}, woken: make(chan struct{})},
		closed:       make(chan struct{}),
	}
	if err := s.load(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", opts.Path, err), s.db.Close())
	}
	go s.writeLoop()
	return s, nil
}

// Close closes the file. Call it only after [Spool.Drain] has returned. The
// next process to open the spool starts the events that remain.
func (s *Spool) Close() error {
	close(s.closed)
	return s.db.Close()
}

// Start starts the event's workflow directly if it needs one, the queue is empty,
// and Temporal responds in time. Otherwise it writes the event to the spool.
//
// It returns nil or [event.ErrDuplicate] only once the event is on disk, either
// in Temporal or in the spool.
func (s *Spool) Start(ctx context.Context, ev event.Event) error {
	class := s.classOnArrival(ev)
	// A large body is slow to start, so it would often be spooled as well, and be in memory twice.
	if s.depth() == 0 && len(ev.Body) <= maxBatchBytes && !s.isBulk(class) {
		err := s.startDirectly(ctx, ev)
		if err == nil || errors.Is(err, event.ErrDuplicate) {
			return err
		}
	}
	return s.enqueue(ctx, ev, class)
}

// startDirectly returns errBusy if too many direct starts are in flight, or if this one is slow.
func (s *Spool) startDirectly(ctx context.Context, ev event.Event) error {
	select {
	case s.directStarts <- struct{}{}:
	default:
		return errBusy
	}
	// A slow start goes on in the background while the caller spools the event.
	// If it succeeds, Temporal later rejects the spooled copy as a duplicate.
	result := make(chan error, 1)
	go func() {
		err := s.startWorkflow(ctx, ev)
		<-s.directStarts
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(directStartTimeout):
		return errBusy
	}
}

// startWorkflow calls Temporal, and ignores the cancellation of ctx. A start that
// is cancelled half way would leave its workflow idle until the first task timed out.
func (s *Spool) startWorkflow(ctx context.Context, ev event.Event) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	return s.opts.Next.Start(ctx, ev)
}
