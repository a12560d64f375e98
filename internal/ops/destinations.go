package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/cluster"
	"github.com/perch/perch/internal/ops/monitor"
	"github.com/perch/perch/internal/text/suggest"
)

// DestinationHealth is the state of a destination. It counts only the attempts that this process made.
type DestinationHealth struct {
	Name string                 `json:"name"`
	Kind config.DestinationKind `json:"kind"`
	// Health is "removed" if the destination has left the config, and Kind is then empty.
	// It is "paused" while the destination is paused. Otherwise it is "failing" or
	// "healthy", according to the latest attempt, or "idle" before the first attempt.
	Health      string    `json:"health"`
	PausedSince time.Time `json:"paused_since,omitzero"`
	// DownSince is set while this process's circuit breaker for the destination is open.
	DownSince time.Time `json:"down_since,omitzero"`
	Queue     Queue     `json:"queue"`
	monitor.Destination
}

// maxQueuesAtOnce limits the destinations that one overview asks Temporal about at the same time.
const maxQueuesAtOnce = 32

// SetPaused pauses or resumes a destination for every Perch process of the
// cluster, and returns the destination's new state. A destination that has left
// the config can be resumed, but not paused.
func (s *Service) SetPaused(ctx context.Context, name string, paused bool) (DestinationHealth, error) {
	cfg := s.Node.Config()
	if cfg.Destinations[name] == nil {
		pauses, err := cluster.ReadPauses(ctx, s.Starter.Client, cluster.DestinationQueue(s.Starter.TaskQueue, name))
		if err != nil {
			return DestinationHealth{}, err
		}
		if paused || len(pauses) == 0 {
			hint := suggest.Hint(name, slices.Collect(maps.Keys(cfg.Destinations)))
			return DestinationHealth{}, notFoundf("the config has no destination %q%s", name, hint)
		}
	}
	if !paused && !cluster.AlwaysPolled(maps.Keys(cfg.Destinations))[name] {
		// The queue may have steps, and no worker may be watching it.
		reminder := cluster.Reminder{Destination: name, Period: cluster.PeriodOf(time.Now())}
		if err := reminder.Save(ctx, s.Starter.Client, s.Starter.TaskQueue); err != nil {
			return DestinationHealth{}, err
		}
	}
	if err := cluster.SetPaused(ctx, s.Starter.Client, s.Starter.TaskQueue, name, paused); err != nil {
		return DestinationHealth{}, err
	}
	s.Node.SyncPauses(ctx)
	health := s.localHealth(cfg, name)
	err := s.addQueueState(ctx, &health)
	return health, err
}

// destinationsHealth returns the state of the config's destinations, and then of those that have
// left it and may have steps. It asks Temporal only about the queues that may have
// work. If a call fails, it returns the error together with everything else that it found.
func (s *Service) destinationsHealth(ctx context.Context) ([]DestinationHealth, error) {
	cfg := s.Node.Config()
	inUse, listErr := s.queuesInUse(ctx, cfg)
	names := slices.Sorted(maps.Keys(cfg.Destinations))
	for _, name := range slices.Sorted(maps.Keys(inUse)) {
		if cfg.Destinations[name] == nil {
			names = append(names, name)
		}
	}

	destinations := make([]DestinationHealth, len(names))
	var probes errgroup.Group
	probes.SetLimit(maxQueuesAtOnce)
	for i, name := range names {
		destinations[i] = s.localHealth(cfg, name)
		if inUse[name] {
			probes.Go(func() error { return s.addQueueState(ctx, &destinations[i]) })
		}
	}
	probeErr := probes.Wait()
	return destinations, cmp.Or(listErr, probeErr)
}

// queuesInUse returns the destinations that may be paused or have a backlog. The map is never nil.
func (s *Service) queuesInUse(ctx context.Context, cfg *config.Config) (map[string]bool, error) {
	inUse := cluster.AlwaysPolled(maps.Keys(cfg.Destinations))
	var paused []string
	var pausedErr error
	if len(inUse) < len(cfg.Destinations) {
		paused, pausedErr = cluster.ListPaused(ctx, s.Starter.Client, s.Starter.TaskQueue)
	}
	reminders, remindersErr := cluster.ListReminders(ctx, s.Starter.Client, s.Starter.TaskQueue)
	for _, name := range paused {
		inUse[name] = true
	}
	for _, reminder := range reminders {
		inUse[reminder.Destination] = true
	}
	return inUse, cmp.Or(pausedErr, remindersErr)
}

// localHealth returns what this process knows of a destination without asking Temporal.
func (s *Service) localHealth(cfg *config.Config, name string) DestinationHealth {
	health := DestinationHealth{Name: name, Destination: s.Monitor.Destination(name)}
	destination := cfg.Destinations[name]
	if destination == nil {
		health.Health = "removed"
		return health
	}
	health.Kind = destination.Kind
	for _, outage := range s.Breakers.Outages() {
		if outage.Destination == name {
			health.DownSince = outage.Since
		}
	}
	switch {
	case health.LastFailure.After(health.LastSuccess):
		health.Health = "failing"
	case health.Succeeded > 0:
		health.Health = "healthy"
	default:
		health.Health = "idle"
	}
	return health
}

// addQueueState adds a destination's pause and backlog. If one call to Temporal fails, it still adds the other.
func (s *Service) addQueueState(ctx context.Context, health *DestinationHealth) error {
	queueName := cluster.DestinationQueue(s.Starter.TaskQueue, health.Name)
	pauses, pausesErr := cluster.ReadPauses(ctx, s.Starter.Client, queueName)
	queue, queueErr := s.describeQueue(ctx, queueName, enumspb.TASK_QUEUE_TYPE_ACTIVITY)
	health.PausedSince = pauses.PausedSince()
	health.Queue = queue
	if !health.PausedSince.IsZero() && health.Health != "removed" {
		health.Health = "paused"
	}
	return cmp.Or(pausesErr, queueErr)
}
