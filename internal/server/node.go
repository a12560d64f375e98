// Package server is Perch's runtime. It starts the parts of one Perch process in
// the right order, connects them, and stops them again. Package perch is its public face.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/client"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/flow/dispatch"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/problem"
	"github.com/perch/perch/internal/server/https"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/worker"
)

// Node is one Perch process.
type Node struct {
	opts     Options
	log      *slog.Logger
	monitor  *monitor.Monitor
	problems *problem.List
	keys     *encryption.Keys // keys is nil without encryption.

	config  atomic.Pointer[config.Config]
	watcher *config.Watcher
	// reloading guards configError, and keeps a reload from overlapping another, or the start.
	reloading   sync.Mutex
	configError error

	// Start sets these. Each is nil if the node has no such part.
	dataDir  *datadir.Dir
	files    *datadir.Watcher
	store    *store.Store
	spool    *spool.Spool
	acme     *https.ACME
	client   client.Client
	worker   *worker.Worker
	receiver *receiver.Receiver

	publicListener, adminListener net.Listener
	publicGate, adminGate         gate
	info                          Info
	// dropTasks is that of the embedded Temporal.
	dropTasks func(ctx context.Context, workflowIDs []string) error
	// hasServed is set once every part has started.
	hasServed bool
	// connected is set once Temporal has been reached and prepared.
	connected atomic.Bool
	// tracker holds the events whose workflows this node has just started.
	tracker   intake.Tracker
	lookahead dispatch.Lookahead
	breakers  breaker.Set

	// lifecycle keeps starting and stopping from overlapping. It guards the next three fields.
	lifecycle sync.Mutex
	started   bool
	cleanups  []func() error
	stopErr   error
	// stopping ends when the node is asked to stop. Its cause says why.
	stopping    context.Context
	requestStop context.CancelCauseFunc
	// stopped is closed when every cleanup has run.
	stopped chan struct{}
}

// Info has the fields of perch.Info, in the same order. They are documented there.
type Info struct {
	URL, AdminURL                                 string
	TemporalAddress, Namespace, TemporalUI        string
	DataDir, EncryptionKey, DevelopmentSecretFile string
}

var errStopped = errors.New("this Perch has been stopped")

// New checks the options, and loads the encryption keys and the config.
func New(opts Options) (*Node, error) {
	opts.setDefaults()
	if err := opts.readSecrets(); err != nil {
		return nil, &ConfigError{Err: err}
	}
	if err := opts.validate(); err != nil {
		return nil, &ConfigError{Err: err}
	}
	n := &Node{opts: opts, log: opts.Logger, monitor: monitor.New(), stopped: make(chan struct{})}
	n.problems = problem.NewList(n.log)
	var err error
	if n.keys, err = parseKeys(opts.EncryptionKey); err != nil {
		return nil, err
	}
	if n.keys.Enabled() {
		n.info.EncryptionKey = n.keys.CurrentFingerprint()
	}
	if !n.needsDevelopmentSecret() {
		if err := n.loadConfig(opts.Secret); err != nil {
			return nil, err
		}
	}
	n.stopping, n.requestStop = context.WithCancelCause(context.Background())
	context.AfterFunc(n.stopping, n.runCleanups)
	return n, nil
}

// Start starts each part in order. If one fails, it stops those that it had started.
func (n *Node) Start(ctx context.Context) error {
	err := n.startParts(ctx)
	if err == nil || errors.Is(err, errAlreadyStarted) {
		return err
	}
	n.fail(err)
	<-n.stopped
	return errors.Join(err, n.stopErr)
}

var errAlreadyStarted = errors.New("this Perch has been started or stopped before; make another with New")

func (n *Node) startParts(ctx context.Context) error {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	if n.started || n.stopping.Err() != nil {
		return errAlreadyStarted
	}
	n.started = true
	n.reloading.Lock()
	defer n.reloading.Unlock()

	// The ports are opened early, so that one that is in use fails the start at once.
	for _, start := range []func(context.Context) error{
		n.useDevelopmentSecret,
		n.checkDataFiles,
		n.openListeners,
		n.enableHTTPS,
		n.openStore,
		n.skipBackfillIfNew,
		n.startFollowingLog,
		n.openSpool,
		n.openTemporal,
		n.startWatchingDataFiles,
		n.buildWorker,
		n.buildReceiver,
		n.connect,
		n.startTrackingIntake,
		n.startDrainingSpool,
		n.startPruningStore,
		n.startWatchingConfig,
		n.startServing,
		n.startObtainingCertificates,
	} {
		if err := start(ctx); err != nil {
			return n.explainDamage(err)
		}
	}
	n.hasServed = true
	return nil
}

// Stop stops each part, in the reverse of the order in which they started.
func (n *Node) Stop(ctx context.Context) error {
	n.requestStop(errStopped)
	select {
	case <-n.stopped:
		return n.stopErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Wait returns when ctx ends or the node begins to stop. It returns an error only if
// the node stops because a part of it has failed.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-n.stopping.Done():
	}
	if cause := context.Cause(n.stopping); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}

// fail stops the node, because a part of it cannot go on.
func (n *Node) fail(err error) { n.requestStop(err) }

func (n *Node) runCleanups() {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	for _, cleanup := range slices.Backward(n.cleanups) {
		n.stopErr = errors.Join(n.stopErr, cleanup())
	}
	close(n.stopped)
}

// closeOnStop adds a cleanup that may fail. Only a step of Start may call it.
func (n *Node) closeOnStop(cleanup func() error) { n.cleanups = append(n.cleanups, cleanup) }

// onStop adds a cleanup that cannot fail. Only a step of Start may call it.
func (n *Node) onStop(cleanup func()) {
	n.closeOnStop(func() error {
		cleanup()
		return nil
	})
}

// runInBackground runs work in a goroutine. When the node stops, it cancels the work's
// context and waits for it, before it stops any part that started earlier.
func (n *Node) runInBackground(work func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	n.onStop(func() {
		cancel()
		running.Wait()
	})
}

// Info says where the started node can be reached.
func (n *Node) Info() Info {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	return n.info
}

// Client returns the node's Temporal client, or nil before Start.
func (n *Node) Client() client.Client {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	return n.client
}
