package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/text/timetext"
	"github.com/perch/perch/scheme"
)

// schemeHint ends the fixes of problems that doctor may see only because it has assumed the wrong sender.
const schemeHint = " If Perch runs with --scheme, give this command the same."

// `perch doctor` warns about any value below these thresholds.
const (
	// recommendedFreeDisk is enough space for about 100,000 more events.
	recommendedFreeDisk = 1 << 30
	// recommendedRetention is longer than Bird's retries and replays, which span about 4.4 days.
	recommendedRetention = 7 * timetext.Day
	// recommendedRetryPeriod is how long a sender should retry, so that a short outage loses no events.
	recommendedRetryPeriod = time.Hour
)

// checkConfig loads the config and returns it. If the config is invalid, it
// returns an empty one, so that the checks that need no config still run.
func (d *doctor) checkConfig(opts Options) *config.Config {
	cfg, err := d.lookup.load(opts.configOptions())
	if err != nil {
		for line := range strings.Lines(err.Error()) {
			d.problem("config", strings.TrimSpace(line), "Correct the config. `perch check` tests it without the other checks."+schemeHint)
		}
		return &config.Config{}
	}
	d.ok("config", fmt.Sprintf("it has %s and %s, and every secret can be read",
		pluralize(len(cfg.Sources), "source"), pluralize(len(cfg.Handlers), "handler")))
	for _, warning := range cfg.Warnings {
		d.warn("config", warning, "Change that line, unless it is intentional.")
	}
	return cfg
}

func (d *doctor) checkProcess(info ops.Info) {
	if info.NotReady != "" {
		d.problem("perch", "it responds to senders with 503: "+info.NotReady,
			"Remove the cause. Senders retry in the meantime.")
	} else {
		d.ok("perch", "it is ready for events")
	}
	for _, p := range info.Problems {
		d.problem(p.Kind, p.Message, p.Fix)
	}
	if info.ConfigError != "" {
		d.problem("perch", "it is still using an older config, because the latest edit failed to load: "+info.ConfigError,
			"Correct the config file. Perch then reloads it automatically.")
	}
}

func (d *doctor) checkTemporal(info ops.Info) {
	if info.Temporal.Error != "" {
		d.problem("temporal", info.Temporal.Error,
			"Check that Temporal is running, and that --temporal and the TEMPORAL_* variables point to it.")
		return
	}
	d.ok("temporal", "the namespace "+info.Temporal.Namespace+" is available")
}

// checkRetention checks that Temporal remembers event ids for as long as the
// source's sender may repeat an event. A duplicate that arrives later is handled again.
func (d *doctor) checkRetention(source *config.Source, temporal ops.TemporalInfo) {
	if temporal.Error != "" {
		return // The retention is unknown, and checkTemporal reports the error.
	}
	repeatPeriod := max(source.Kind.RepeatsFor, source.Kind.RetriesFor)
	detail := fmt.Sprintf("event ids are remembered for %v", temporal.Retention)
	if repeatPeriod > 0 {
		detail += fmt.Sprintf(", and %s may repeat an event for %s", source.Name, timetext.FormatDuration(repeatPeriod))
	} else {
		detail += ", and it is not known how long " + source.Name + " may repeat an event"
	}
	fix := "Raise --retention. If you run your own Temporal server, run: " +
		"temporal operator namespace update --retention 30d --namespace " + temporal.Namespace

	switch retention := temporal.Retention.Std(); {
	case retention < repeatPeriod:
		d.problem("retention", detail, fix)
	case retention < recommendedRetention:
		d.warn("retention", detail+"; an event that someone resends later would be handled again", fix)
	default:
		d.ok("retention", detail)
	}
}

// checkSenderRetries reports how long Perch can be unavailable before the source's
// sender gives up on an event. It reports nothing if the retry period is unknown.
func (d *doctor) checkSenderRetries(source *config.Source) {
	const fix = "Run two receivers, each with a spool, behind one address, and restart them one at a time."
	switch period := source.Kind.RetriesFor; {
	case source.Kind.RetryException != "":
		detail := fmt.Sprintf("%s does not retry %s, so those are lost while Perch is unavailable; it retries others for %s",
			source.Name, source.Kind.RetryException, timetext.FormatDuration(period))
		d.warn("retries", detail, fix)
	case period == scheme.NoRetries:
		d.warn("retries", source.Name+" does not retry, so events that it sends while Perch is unavailable are lost", fix)
	case period >= recommendedRetryPeriod:
		d.ok("retries", source.Name+" retries for "+timetext.FormatDuration(period))
	case period > 0:
		detail := fmt.Sprintf("%s retries for only %s, so a longer outage loses events",
			source.Name, timetext.FormatDuration(period))
		d.warn("retries", detail, fix)
	}
}

func (d *doctor) checkStore(info ops.Info) {
	switch {
	case info.Store == nil:
		d.ok("store", "there is no store, and the config does not need one")
	case info.Store.Error != "":
		d.problem("store", info.Store.Error,
			"Start the database, or correct --store. Events wait until the store is available.")
	default:
		d.ok("store", "it is available")
	}
}

func (d *doctor) checkSpool(info ops.Info) {
	spool := info.Spool
	if spool == nil {
		return
	}
	events := pluralize(int(spool.Depth), "event")
	switch {
	case spool.DeadLettered > 0:
		d.problem("spool", fmt.Sprintf("dead-lettered events that Temporal refused: %d", spool.DeadLettered),
			"List them with `perch events list --state failed`, then retry or cancel them.")
	case spool.Bytes > spool.MaxBytes/2:
		d.warn("spool", "it is more than half full, with "+events, "Check that it is draining, or raise --spool-size.")
	default:
		d.ok("spool", events+" waiting")
	}
}

func (d *doctor) checkDisk(info ops.Info) {
	if info.Disk == nil {
		return
	}
	detail := humanize.IBytes(info.Disk.FreeBytes) + " free"
	if info.Disk.FreeBytes < recommendedFreeDisk {
		d.warn("disk", detail,
			"Free some disk space, or lower --retention. When the disk is full, Perch responds to senders with 503.")
		return
	}
	d.ok("disk", detail)
}

// checkSecrets checks that the running process has every secret that the local
// config gives the source. Secrets are compared, and shown, by fingerprint.
func (d *doctor) checkSecrets(source *config.Source, info ops.Info) {
	if len(source.Secrets) == 0 {
		return // The sender publishes its keys, or the config's warning says that the secret is missing.
	}
	var loaded, missing []string
	for _, secret := range source.Secrets {
		fingerprint := scheme.Fingerprint(secret.Reveal())
		if info.HasSecret(source.Name, fingerprint) {
			loaded = append(loaded, fingerprint)
		} else {
			missing = append(missing, fingerprint)
		}
	}
	if len(missing) > 0 {
		d.problem("secrets", "the running Perch is missing secrets for "+source.Name+": "+strings.Join(missing, ", "),
			"Restart Perch with the environment variables and secret files that this command sees."+schemeHint)
		return
	}
	d.ok("secrets", "the running Perch has every secret for "+source.Name+": "+strings.Join(loaded, ", "))
}

// checkEndpoint asks Bird whether a source's endpoint is active, and whether it
// subscribes to every event type that the config needs.
func (d *doctor) checkEndpoint(ctx context.Context, sourceName string) {
	lookup := d.lookup
	lookup.source = sourceName
	l, endpoint, err := lookup.endpoint(ctx)
	if errors.Is(err, errNoAPIKey) {
		d.warn("endpoint",
			sourceName+" has no API key, so Perch cannot check its endpoint and would not notice if Bird paused it",
			"Add `api_key: env:BIRD_API_KEY` to the source.")
		return
	}
	if err != nil {
		d.problem("endpoint", err.Error(), "Check the source's `api_key` and `endpoint` settings.")
		return
	}

	connect := "`perch bird connect --source " + sourceName + "`"
	switch endpoint.Status {
	case bird.Active:
		d.ok("endpoint", endpoint.String()+" is active")
	case bird.Paused:
		d.problem("endpoint", endpoint.String()+" is paused, so events that happen now are lost",
			"Resume it with "+connect+", then run `perch bird replay`.")
	default:
		d.warn("endpoint", endpoint.String()+" is "+endpoint.Status, "Run `perch bird attempts --failed` to see why.")
	}

	var missing, unknown []string
	for _, need := range bird.UnmetNeeds(l.handlers.Needs(sourceName), endpoint.Events) {
		missing = append(missing, need.Missing...)
		unknown = append(unknown, need.Unknown...)
	}
	missing = slices.Compact(slices.Sorted(slices.Values(missing)))
	if len(missing) > 0 {
		d.problem("subscriptions",
			"handlers or wait steps need event types that Bird does not send: "+strings.Join(missing, ", "),
			"Subscribe to them with "+connect+".")
		return
	}
	if len(unknown) > 0 {
		d.warn("subscriptions", "no subscription and no type in Bird's catalog matches "+strings.Join(unknown, ", "),
			"Check the spelling. If the type is new, subscribe to it with `perch bird connect --events`.")
		return
	}
	d.ok("subscriptions", "they cover every handler and wait step of the source "+sourceName)
}
