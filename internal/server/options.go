package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/internal/engine"
	"github.com/perch/perch/internal/server/https"
	"github.com/perch/perch/internal/server/listen"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/timetext"
	"github.com/perch/perch/worker"
)

const (
	defaultDataDir   = "./perch-data"
	defaultSpoolSize = 1 << 30
	defaultRetention = 30 * timetext.Day

	minAdminTokenLength = 16

	roleAll      = "all"
	roleReceiver = "receiver"
	roleWorker   = "worker"

	storeSQLite = "sqlite"
	storeNone   = "none"

	spoolOn  = "on"
	spoolOff = "off"
)

// Options has the fields of perch.Options, in the same order. They are documented there.
type Options struct {
	ConfigFile, Scheme, Path, PublicURL string
	Secret, Forward, ForwardSecret      string

	Funcs      activities.Funcs
	Workflows  map[string]any
	Activities []any
	Logger     *slog.Logger

	Temporal                         client.Options
	Client                           client.Client
	Embedded                         engine.Start
	EmbeddedListen, EmbeddedUIListen string
	TemporalUI, TaskQueue, Role      string

	DataDir, Store, Spool string
	SpoolSize             int64
	Retention             time.Duration
	EncryptionKey         string
	Forget                []string

	Listen, TLSCert, TLSKey           string
	ACMEDomains                       []string
	ACMEEmail, ACMEDirectory          string
	AdminListen, AdminURL, AdminToken string

	ExportTraces, TuneProcess bool
}

// ConfigError is a mistake in the options or in the config file.
type ConfigError struct{ Err error }

func (e *ConfigError) Error() string { return e.Err.Error() }

func (e *ConfigError) Unwrap() error { return e.Err }

func configErrorf(format string, args ...any) error {
	return &ConfigError{Err: fmt.Errorf(format, args...)}
}

// usesEmbedded reports whether Temporal's server runs in this process.
func (o *Options) usesEmbedded() bool { return o.Client == nil && o.Temporal.HostPort == "" }

func (o *Options) setDefaults() {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.Role = cmp.Or(o.Role, roleAll)
	o.TaskQueue = cmp.Or(o.TaskQueue, worker.DefaultTaskQueue)
	o.DataDir = cmp.Or(o.DataDir, defaultDataDir)
	o.SpoolSize = cmp.Or(o.SpoolSize, defaultSpoolSize)
	o.Retention = cmp.Or(o.Retention, defaultRetention)
	o.EmbeddedListen = cmp.Or(o.EmbeddedListen, "127.0.0.1:0")
	o.ACMEDirectory = cmp.Or(o.ACMEDirectory, https.LetsEncrypt)
	o.TemporalUI = strings.TrimSuffix(o.TemporalUI, "/")
	o.AdminURL = strings.TrimSuffix(o.AdminURL, "/")
	if o.usesEmbedded() {
		o.Store = cmp.Or(o.Store, storeSQLite)
		o.Spool = cmp.Or(o.Spool, spoolOn)
	} else {
		o.Store = cmp.Or(o.Store, storeNone)
		o.Spool = cmp.Or(o.Spool, spoolOff)
	}
	if o.Role == roleWorker {
		o.Spool = spoolOff // A worker receives no events.
	}
	o.ACMEDomains = slices.Clone(o.ACMEDomains)
	for i, domain := range o.ACMEDomains {
		o.ACMEDomains[i] = strings.ToLower(strings.TrimSpace(domain))
	}
}

// validate returns the first problem with the options.
func (o *Options) validate() error {
	return cmp.Or(o.validateTemporal(), o.validateGeneral(), o.validateAdmin(), o.validateHTTPS())
}

func (o *Options) validateTemporal() error {
	switch {
	case o.TemporalUI != "" && !isHTTPURL(o.TemporalUI):
		return errors.New("--ui-url must be a URL such as http://localhost:8233")
	case strings.Contains(o.Temporal.HostPort, "://") && o.Client == nil:
		return errors.New("--temporal is a host and port, such as localhost:7233")
	case !o.usesEmbedded():
		return nil
	case o.Embedded == nil:
		return errors.New("this program has no embedded Temporal; name an existing one with --temporal")
	}
	if err := listen.CheckLoopback("--temporal-listen", o.EmbeddedListen); err != nil || o.EmbeddedUIListen == "" {
		return err
	}
	return listen.CheckLoopback("--ui-listen", o.EmbeddedUIListen)
}

func isHTTPURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (o *Options) validateGeneral() error {
	switch {
	case !slices.Contains([]string{roleAll, roleReceiver, roleWorker}, o.Role):
		return fmt.Errorf("--role %q is not all, receiver or worker", o.Role)
	case o.Spool != spoolOn && o.Spool != spoolOff:
		return fmt.Errorf("--spool %q is not on or off", o.Spool)
	case o.SpoolSize < 0:
		return errors.New("--spool-size cannot be negative")
	case o.Retention < time.Hour:
		return errors.New("--retention must be at least 1h")
	case text.Key(o.TaskQueue) != o.TaskQueue:
		return errors.New("--task-queue must be a short, printable name")
	case o.Forward != "" && o.ConfigFile != "":
		return fmt.Errorf("--forward is for running without a config, and there is %s; "+
			"give it a handler with an http step instead", o.ConfigFile)
	case o.Scheme+o.Path != "" && o.ConfigFile != "":
		return fmt.Errorf("--scheme and --path are for running without a config, and there is %s; "+
			"give it a source instead", o.ConfigFile)
	}
	return nil
}

func (o *Options) validateAdmin() error {
	offLoopback := o.AdminListen != "" && listen.CheckLoopback("", o.AdminListen) != nil
	switch {
	case o.AdminToken == "" && offLoopback:
		return errors.New("--admin-listen must be on loopback unless PERCH_ADMIN_TOKEN is set; " +
			"make one with: openssl rand -hex 16")
	case o.AdminToken != "" && len(o.AdminToken) < minAdminTokenLength:
		return fmt.Errorf("PERCH_ADMIN_TOKEN must have at least %d characters", minAdminTokenLength)
	}
	return nil
}

func (o *Options) validateHTTPS() error {
	for _, domain := range o.ACMEDomains {
		if !strings.Contains(domain, ".") || strings.ContainsAny(domain, ":/* ") || net.ParseIP(domain) != nil {
			return fmt.Errorf("--acme-domain %q is not a name such as hooks.example.com", domain)
		}
	}
	switch {
	case (o.TLSCert == "") != (o.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case o.TLSCert != "" && len(o.ACMEDomains) > 0:
		return errors.New("give either --tls-cert or --acme-domain")
	case o.Listen == "" && (o.TLSCert != "" || len(o.ACMEDomains) > 0):
		return errors.New("--tls-cert and --acme-domain need --listen, the address at which to serve HTTPS")
	}
	return nil
}
