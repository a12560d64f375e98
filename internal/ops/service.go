// Package ops implements the operator's queries and actions, such as listing
// events, retrying them and pausing a destination. Package admin serves them
// over HTTP.
//
// The package keeps no state about events. It reads them from Temporal, the
// spool and the store each time, and reuses only its search for stranded events.
package ops

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster/intake"
	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/encryption"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/problem"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/workflows"
)

// Service runs the operator's queries and actions for one Perch process. It is
// safe for concurrent use once its fields are set.
//
// A method that rejects a request returns an [*Error]. Any other error comes
// from Temporal, the spool or the store.
type Service struct {
	// Starter holds the Temporal client and the name of the task queue.
	Starter workflows.Starter
	// DataConverter is the Temporal client's. Nil means the SDK's default.
	DataConverter converter.DataConverter
	// Namespace is the Temporal namespace.
	Namespace string
	// UI is the URL of the Temporal UI. It is empty if there is no UI.
	UI string
	// Store is nil if the process has no store.
	Store *store.Store
	// ExternalStore is true if the store is outside the data folder.
	ExternalStore bool
	// Spool is nil if the process has no spool.
	Spool *spool.Spool
	// Data is the path of the data folder. It is empty if there is none.
	Data string
	// Dir is the data folder. It is nil if there is none.
	Dir *datadir.Dir
	// Files watches the files of the data folder. It is nil if there are none.
	Files *datadir.Watcher
	// Embedded is true if Temporal runs inside this process and keeps its files in the data folder.
	Embedded bool
	// DropTasks is that of the embedded Temporal. It may be nil.
	DropTasks func(ctx context.Context, workflowIDs []string) error
	// Retention is how long the store keeps an event.
	Retention time.Duration
	// Tracker knows the workflows that this process has just started.
	Tracker *intake.Tracker
	// SpoolName is the name under which this process reports its spool to the others.
	SpoolName string
	// Keys are the encryption keys. They are nil if none are configured.
	Keys *encryption.Keys
	// Monitor holds the counts of this process. It is required.
	Monitor *monitor.Monitor
	// Problems lists what is wrong with the parts of this process.
	Problems *problem.List
	// Breakers are the circuit breakers of this process's worker.
	Breakers *breaker.Set
	// Node is the process that the service belongs to. It is required.
	Node Node

	backupMu  sync.Mutex // held while a backup is being written
	replaceMu sync.Mutex // held while a stranded event is given a new run
	eraseMu   sync.Mutex // held while events are being erased
	stranded  strandedCache
}

// log returns the event log, or nil if the process has no store.
func (s *Service) log() *store.Log { return store.LogOf(s.Store) }

// Node is what a [Service] needs from the Perch process that it belongs to.
type Node interface {
	// Config returns the config that is in use.
	Config() *config.Config
	// Reload loads the config again. If that fails, the old config stays in use.
	Reload()
	// ConfigError returns the error of the latest reload, or nil if it succeeded.
	ConfigError() error
	// Ready returns nil if an event that arrived now could be stored, or else the reason why not.
	Ready(context.Context) error
	// SyncPauses makes this process's worker, if it has one, notice at once
	// that a destination was paused or resumed.
	SyncPauses(context.Context)
}
