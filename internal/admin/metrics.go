package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/perch/perch/birdevent"
	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/disk/spool"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/server/https"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/text/glob"
)

// serveMetrics serves the monitor's counters, together with gauges that are read anew for each scrape.
func (h *handler) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var overview ops.Overview
	var wg sync.WaitGroup
	wg.Go(func() { overview = h.service.Overview(r.Context(), time.Minute) })
	info := h.service.Info(r.Context())
	wg.Wait()

	gauges := gaugeSet{registry: prometheus.NewRegistry()}
	gauges.addInfo(info)
	gauges.addOverview(overview)
	gauges.addFlow(overview.Flow)
	if h.service.Spool != nil {
		gauges.addClasses(h.service.Spool, h.service.Node.Config())
	}
	if log := store.LogOf(h.service.Store); log != nil {
		opts := prometheus.CounterOpts{Name: "perch_attempts_not_logged_total", Help: "Attempts that could not be written to the event log."}
		promauto.With(gauges.registry).NewCounter(opts).Add(float64(log.DroppedAttempts()))
	}
	gatherers := prometheus.Gatherers{h.service.Monitor.Registry, gauges.registry}
	promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

// gaugeSet collects the gauges of one scrape.
type gaugeSet struct {
	registry *prometheus.Registry
}

// newVec registers a gauge that has labels.
func (g gaugeSet) newVec(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(g.registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

// set registers a gauge that has no labels, and sets its value.
func (g gaugeSet) set(name, help string, value float64) {
	g.newVec(name, help).WithLabelValues().Set(value)
}

func (g gaugeSet) addInfo(info ops.Info) {
	g.set("perch_ready", "Whether an event that arrived now could be stored.", boolValue(info.NotReady == ""))
	g.set("perch_config_loaded", "Whether the latest edit of the config was loaded.", boolValue(info.ConfigError == ""))
	if info.Store != nil {
		g.set("perch_store_up", "Whether the store is available.", boolValue(info.Store.Error == ""))
	}
	if info.Disk != nil {
		g.set("perch_disk_free_bytes", "Free space on the data folder's disk.", float64(info.Disk.FreeBytes))
	}
	if spool := info.Spool; spool != nil {
		used := float64(spool.Bytes) / float64(spool.MaxBytes)
		g.set("perch_spool_depth", "Events in the spool that are waiting to start.", float64(spool.Depth))
		g.set("perch_spool_set_aside", "Dead-lettered events in the spool, which Temporal refused.",
			float64(spool.DeadLettered))
		g.set("perch_spool_full_ratio", "Fraction of the spool's size limit that is in use.", used)
	}

	g.set("perch_problems", "How many parts of this process need an operator.", float64(len(info.Problems)))
	problems := g.newVec("perch_problem", "1 for each part of this process that needs an operator.", "kind", "subject")
	daysLeft := g.newVec("perch_certificate_days_left", "Days until the TLS certificate expires.", "subject")
	for _, certificate := range info.Certificates {
		daysLeft.WithLabelValues(certificate.Subject).Set(time.Until(certificate.Expires).Hours() / 24)
		problems.WithLabelValues(https.ProblemKind, certificate.Subject).Set(0)
	}
	for _, p := range info.Problems {
		problems.WithLabelValues(p.Kind, p.Subject).Set(1)
	}

	endpoints := g.newVec("perch_endpoint_status", "Whether the endpoint at Bird has this status.", "source", "status")
	for _, source := range info.Sources {
		if source.Endpoint == nil {
			continue
		}
		for _, status := range []string{bird.Active, bird.Degraded, bird.Paused, bird.Unknown, bird.Gone} {
			endpoints.WithLabelValues(source.Name, status).Set(boolValue(source.Endpoint.Status == status))
		}
	}
}

func (g gaugeSet) addOverview(overview ops.Overview) {
	temporalUp := overview.Error == ""
	g.set("perch_temporal_up", "Whether Temporal is available.", boolValue(temporalUp))
	g.set("perch_backlog", "Work that is due and has not started.", float64(overview.Backlog.Depth))
	g.set("perch_backlog_age_seconds", "How long the oldest work in the backlog has waited.", overview.Backlog.OldestAge)
	if !temporalUp {
		return // The remaining figures are unknown, and a zero would be misleading.
	}

	failing := g.newVec("perch_troubled_events", "Unfinished events that have failed or are retrying.", "state")
	failing.WithLabelValues("failed").Set(float64(overview.Failed))
	failing.WithLabelValues("retrying").Set(float64(overview.Retrying))

	paused := g.newVec("perch_destination_paused", "Whether the destination is paused.", "destination")
	queued := g.newVec("perch_destination_backlog", "Steps that are waiting in the destination's queue.", "destination")
	down := g.newVec("perch_destination_breaker_open", "Whether the destination's circuit breaker is open in this process.", "destination")
	for _, destination := range overview.Destinations {
		down.WithLabelValues(destination.Name).Set(boolValue(!destination.DownSince.IsZero()))
		paused.WithLabelValues(destination.Name).Set(boolValue(!destination.PausedSince.IsZero()))
		queued.WithLabelValues(destination.Name).Set(float64(destination.Queue.Depth))
	}
}

// addClasses adds up the tenants of each class, because a sender chooses those.
func (g gaugeSet) addClasses(s *spool.Spool, cfg *config.Config) {
	labels := []string{"source", "type", "broadcast"}
	depth := g.newVec("perch_class_backlog", "Events of the class that are waiting in the spool.", labels...)
	rate := g.newVec("perch_class_drain_rate", "Events of the class that leave the spool each second.", labels...)
	left := g.newVec("perch_class_seconds_left", "How long the class's backlog takes at that rate.", labels...)
	typeLabels := map[[2]string]string{}
	relabel := func(b *spool.Backlog) {
		class := [2]string{b.Source, b.Type}
		if typeLabels[class] == "" {
			typeLabels[class] = typeLabel(cfg, b.Source, b.Type)
		}
		b.Type = typeLabels[class]
		b.Tenant = ""
	}
	for _, b := range s.Backlogs(relabel) {
		values := []string{b.Source, b.Type, strconv.FormatBool(b.Broadcast)}
		depth.WithLabelValues(values...).Set(float64(b.Depth))
		rate.WithLabelValues(values...).Set(b.Rate)
		if b.SecondsLeft > 0 {
			left.WithLabelValues(values...).Set(b.SecondsLeft)
		}
	}
}

// typeLabel names an event type by a text that a sender cannot choose: the type itself if Bird's
// catalog has it, or else the most exact of the handlers' patterns that match it.
func typeLabel(cfg *config.Config, source, eventType string) string {
	if slices.Contains(birdevent.Types(), eventType) {
		return eventType
	}
	var label string
	for _, h := range cfg.Handlers {
		for _, pattern := range h.On {
			isBetter := pattern == eventType || label != eventType && len(pattern) > len(label)
			if isBetter && glob.Match(pattern, eventType) && h.Handles(source, eventType) {
				label = pattern
			}
		}
	}
	return cmp.Or(label, spool.Others)
}

func (g gaugeSet) addFlow(handlers []ops.HandlerFlow) {
	queued := g.newVec("perch_queued_events", "Events and groups that wait for their turn.", "handler")
	oldest := g.newVec("perch_oldest_queued_age_seconds", "How long the oldest of them has been queued.", "handler")
	overdue := g.newVec("perch_flow_overdue_seconds", "The longest wait after the end of a hold, or after the time for a group to close.", "handler")
	blocked := g.newVec("perch_blocked_keys", "Keys that a failed event or group holds.", "handler")
	open := g.newVec("perch_open_groups", "Keys at which a group is collecting events.", "handler")
	for _, h := range handlers {
		queued.WithLabelValues(h.Handler).Set(float64(h.Queued))
		oldest.WithLabelValues(h.Handler).Set(h.OldestAge)
		overdue.WithLabelValues(h.Handler).Set(h.Overdue)
		blocked.WithLabelValues(h.Handler).Set(float64(h.BlockedKeys))
		open.WithLabelValues(h.Handler).Set(float64(h.OpenGroups))
	}
}

// boolValue returns 1 for true and 0 for false.
func boolValue(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
