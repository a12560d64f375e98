package ops

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/problem"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/scheme"
)

// probeTimeout is how long [Service.Info] and [Service.Overview] wait for
// Temporal and the store, so that they can still report on the rest when one is unavailable.
const probeTimeout = 2 * time.Second

// Info is the state of one Perch process. Each error field is absent when there is no problem.
type Info struct {
	// NotReady says why an event that arrived now could not be stored.
	NotReady string `json:"not_ready,omitempty"`
	// ConfigError says why the latest edit of the config was not loaded.
	ConfigError string       `json:"config_error,omitempty"`
	Sources     []SourceInfo `json:"sources"`
	Handlers    []string     `json:"handlers"`
	Temporal    TemporalInfo `json:"temporal"`
	// Problems lists what needs an operator, such as a damaged file.
	Problems []problem.Problem `json:"problems,omitempty"`
	// Certificates is absent if the process does not serve HTTPS.
	Certificates []monitor.Certificate `json:"certificates,omitempty"`
	// EncryptionKey is the fingerprint of the key that encrypts new data, or "none".
	EncryptionKey string `json:"encryption_key"`
	// Store is absent if the process has no store.
	Store *StoreInfo `json:"store,omitempty"`
	// Spool is absent if the process has no spool.
	Spool *spool.Stats `json:"spool,omitempty"`
	// Disk is absent if the process has no data folder, or if the free space cannot be read.
	Disk *DiskInfo `json:"disk,omitempty"`
}

// SourceInfo is the state of one source.
type SourceInfo struct {
	Name    string       `json:"name"`
	Secrets []SecretInfo `json:"secrets"`
	// Counts holds the number of requests with each result since this process started.
	Counts map[receiver.Result]int64 `json:"counts"`
	// Endpoint is the watchdog's report on the endpoint at Bird. It is absent if the source has no API key.
	Endpoint *plan.EndpointHealth `json:"endpoint,omitempty"`
}

// SecretInfo describes a signing secret without revealing it.
type SecretInfo struct {
	Fingerprint string `json:"fingerprint"`
	// LastMatched is absent if the secret has matched no request since this process started.
	LastMatched time.Time `json:"last_matched,omitzero"`
	// RetiresAt is when a secret that was rotated is due to be retired. It is absent for other secrets.
	RetiresAt time.Time `json:"retires_at,omitzero"`
}

// TemporalInfo describes the Temporal namespace.
type TemporalInfo struct {
	Namespace string        `json:"namespace"`
	Retention plan.Duration `json:"retention,omitempty"`
	Error     string        `json:"error,omitempty"`
}

// StoreInfo describes the store.
type StoreInfo struct {
	// External is true if the store is outside the data folder.
	External bool   `json:"external,omitempty"`
	Error    string `json:"error,omitempty"`
}

// DiskInfo describes the disk that holds the data folder.
type DiskInfo struct {
	FreeBytes uint64 `json:"free_bytes"`
}

// HasSecret reports whether the named source has a secret with this fingerprint.
func (i Info) HasSecret(source, fingerprint string) bool {
	for _, candidate := range i.Sources {
		for _, secret := range candidate.Secrets {
			if candidate.Name == source && secret.Fingerprint == fingerprint {
				return true
			}
		}
	}
	return false
}

// Info returns the state of this process. Problems with Temporal or the store
// are reported in the result's fields.
func (s *Service) Info(ctx context.Context) Info {
	cfg := s.Node.Config()
	info := Info{
		ConfigError:   errorText(s.Node.ConfigError()),
		Sources:       make([]SourceInfo, len(cfg.Sources)),
		Handlers:      handlerNames(cfg),
		EncryptionKey: s.Keys.CurrentFingerprint(),
	}

	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var probes sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(cfg.Sources)) {
		probes.Go(func() { info.Sources[i] = s.sourceInfo(probeCtx, cfg.Sources[name]) })
	}
	probes.Go(func() { info.NotReady = errorText(s.Node.Ready(probeCtx)) })
	probes.Go(func() { info.Temporal = s.temporalInfo(probeCtx) })
	if s.Store != nil {
		probes.Go(func() { info.Store = s.storeInfo(probeCtx) })
	}

	if s.Data != "" {
		if free, err := datadir.FreeBytes(s.Data); err == nil {
			info.Disk = &DiskInfo{FreeBytes: free}
		}
	}
	if s.Spool != nil {
		info.Spool = new(s.Spool.Stats())
	}
	probes.Wait()
	info.Problems = append(s.Problems.All(), watchdogProblems(info.Sources)...)
	info.Certificates = s.Monitor.Certificates()
	return info
}

// Reload loads the config again and returns the state of the process afterwards.
// A config that cannot be loaded is reported in the result's ConfigError, not as an error.
func (s *Service) Reload(ctx context.Context) (Info, error) {
	s.Node.Reload()
	return s.Info(ctx), nil
}

func (s *Service) temporalInfo(ctx context.Context) TemporalInfo {
	request := &workflowservice.DescribeNamespaceRequest{Namespace: s.Namespace}
	described, err := s.Starter.Client.WorkflowService().DescribeNamespace(ctx, request)
	return TemporalInfo{
		Namespace: s.Namespace,
		Retention: plan.Duration(described.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration()),
		Error:     errorText(err),
	}
}

func (s *Service) storeInfo(ctx context.Context) *StoreInfo {
	_, err := s.Store.Sources(ctx, "") // Any cheap query shows whether the store is available.
	return &StoreInfo{External: s.ExternalStore, Error: errorText(err)}
}

func (s *Service) sourceInfo(ctx context.Context, source *config.Source) SourceInfo {
	stats := s.Monitor.Source(source.Name)
	info := SourceInfo{Name: source.Name, Counts: stats.Counts}
	for _, secret := range source.Secrets {
		fingerprint := scheme.Fingerprint(secret.Reveal())
		secretInfo := SecretInfo{Fingerprint: fingerprint, LastMatched: stats.Matched[fingerprint]}
		for _, note := range source.Notes {
			if note.Secret == fingerprint && !note.Until.IsZero() {
				secretInfo.RetiresAt = note.Until
			}
		}
		info.Secrets = append(info.Secrets, secretInfo)
	}
	if source.Endpoint.Account != nil {
		info.Endpoint = s.endpointHealth(ctx, source.Name)
	}
	return info
}

// endpointHealth queries the watchdog workflow that checks a source's endpoint at Bird.
func (s *Service) endpointHealth(ctx context.Context, source string) *plan.EndpointHealth {
	health := &plan.EndpointHealth{Source: source}
	report, err := s.Starter.Client.QueryWorkflow(ctx, plan.WatchdogID(s.Starter.TaskQueue, source), "", plan.QueryReport)
	if err == nil {
		err = report.Get(health)
	}
	if err != nil {
		health.Error = "could not get the watchdog's report: " + errorText(err)
	}
	return health
}

// handlerNames returns the names of the config's handlers. It never returns nil.
func handlerNames(cfg *config.Config) []string {
	names := []string{}
	for _, handler := range cfg.Handlers {
		names = append(names, handler.Name)
	}
	return names
}
