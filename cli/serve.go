package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/perch/perch"
	"github.com/perch/perch/internal/server/https"
	"github.com/perch/perch/internal/text/timetext"
	"github.com/perch/perch/scheme"
	"github.com/perch/perch/worker"
)

// serveFlags holds the flags of "perch serve". Most are written straight into the options.
type serveFlags struct {
	options             perch.Options
	config              configFlag
	logLevel, logFormat string
}

func serveCommand(opts Options) *cobra.Command {
	f := serveFlags{options: opts.perchOptions()}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Receive webhooks and run their handlers",
		Long: `Serve runs the receiver and the worker. It also runs Temporal and its UI, unless
--temporal names an existing Temporal.

Without a config there is one source, at /webhooks/<scheme>, and its signing secret
is PERCH_SECRET. If that is not set either, Perch makes a secret for development.
With --scheme, --forward makes the request that the sender would make, so an app
that verifies its sender needs no change.

Any secret, key or token, and the store's URL, may be given as file:PATH.

Perch reloads the config on SIGHUP, and when the config or a secret file changes.
On SIGTERM it finishes the work in flight, and then stops.`,
		Example: `  PERCH_SECRET=whsec_... perch serve --scheme stripe --forward http://localhost:3000/webhooks
  perch serve --config perch.yaml --temporal temporal.internal:7233`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := readLibrarySecrets(); err != nil {
				return asUsageError(err)
			}
			if err := f.completeOptions(cmd); err != nil {
				return asUsageError(err)
			}
			return f.serve(cmd.Context())
		},
	}
	f.addTo(cmd)
	return cmd
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	o := &f.options
	o.Retention = 30 * timetext.Day
	o.SpoolSize = 1 << 30
	flags := cmd.Flags()
	flags.SortFlags = false

	flags.StringVar(&o.Scheme, "scheme", "", "without a config, the sender's `scheme`, such as stripe (default bird)")
	completeWith(cmd, "scheme", scheme.Names()...)
	flags.StringVar(&o.Path, "path", "", "without a config, a second `path` for the source, such as the one that the sender has now")
	flags.StringVar(&o.PublicURL, "public-url", "", "without a config, the `URL` that the sender was given, if its signature covers that")
	flags.StringVar(&o.Forward, "forward", "", "without a config, post every event to this `URL`, with a new signature")
	flags.StringVar(&o.Secret, "secret", "",
		"without a config, the signing `secrets`, one on each line; other users can see a flag, so prefer the variable")
	flags.StringVar(&o.ForwardSecret, "forward-secret", "",
		"a Standard Webhooks `secret` that signs forwarded events (default: they are signed with the source's secret)")

	flags.StringVar(&o.Listen, "listen", defaultListen, "the public `address`, for /webhooks/<source>, /healthz and /readyz")
	flags.StringVar(&o.TLSCert, "tls-cert", "",
		"serve HTTPS with the certificate chain in this PEM `file`, which is reloaded when it changes")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the PEM `file` of the certificate's private key")
	flags.StringSliceVar(&o.ACMEDomains, "acme-domain", nil,
		"serve HTTPS with automatic certificates for these `names`, and accept the authority's terms; port 443 must reach --listen")
	flags.StringVar(&o.ACMEEmail, "acme-email", "", "an `address` at which the certificate authority can reach you")
	flags.StringVar(&o.ACMEDirectory, "acme-directory", https.LetsEncrypt, "the certificate authority's `URL`")
	flags.StringVar(&o.AdminListen, "admin-listen", defaultAdmin,
		"the `address` of the console, the operator API and /metrics; it needs a token unless it is on loopback")
	flags.StringVar(&o.AdminToken, "admin-token", "",
		"the `token` that the admin port and the Temporal UI ask for; prefer the variable")

	flags.StringVar(&o.EmbeddedListen, "temporal-listen", "127.0.0.1:7233", "the `address` of the embedded Temporal, on loopback")
	flags.StringVar(&o.EmbeddedUIListen, "ui-listen", "127.0.0.1:8233", "the `address` of the Temporal UI, on loopback")
	flags.StringVar(&o.DataDir, "data", defaultData, "the data `folder`")
	flags.Var(durationFlag{&o.Retention}, "retention", "how long events, and so their ids, are remembered")
	flags.StringVar(&o.Temporal.HostPort, "temporal", "",
		"the `host:port` of an existing Temporal; TEMPORAL_… variables give its namespace, TLS and API key")
	flags.StringVar(&o.TemporalUI, "ui-url", "",
		"the `URL` of that Temporal's UI; the console links to it, and it may have payloads decrypted")
	addChoiceFlag(cmd, &o.Role, "role", "what this process does", "all", "receiver", "worker")
	flags.StringVar(&o.TaskQueue, "task-queue", worker.DefaultTaskQueue, "the Temporal task `queue`")

	flags.StringVar(&o.Store, "store", "",
		"where statuses and waits are kept: sqlite, none or a postgres:// `URL` (default sqlite, or none with --temporal)")
	flags.Var(choiceFlag{&o.Spool, []string{"on", "off"}}, "spool",
		"keep events in the data folder while Temporal is busy or unavailable (default on, or off with --temporal)")
	completeWith(cmd, "spool", "on", "off")
	flags.Var(sizeFlag{&o.SpoolSize}, "spool-size", "the most that the spool holds; when it is full, senders get 503")
	flags.StringVar(&o.EncryptionKey, "encryption-key", "",
		"encrypt stored events with these `keys`, separated by spaces, or file:PATH; the first encrypts and any decrypts; prefer the variable")
	flags.StringSliceVar(&o.Forget, "forget", nil, "let the task queue do without the store or encryption key that has this `id`")

	addChoiceFlag(cmd, &f.logLevel, "log-level", "the lowest level that is logged", "info", "debug", "warn", "error")
	addChoiceFlag(cmd, &f.logFormat, "log-format", "the format of log lines", "text", "json")
	bindEnvironment(cmd)
	f.config.addTo(cmd)
}

// completeOptions fills in the options that no single flag sets. It also refuses an
// empty or zero flag where package perch would take that to mean the default.
func (f *serveFlags) completeOptions(cmd *cobra.Command) error {
	o := &f.options
	o.ConfigFile = f.config.path()
	o.Logger = newLogger(f.logLevel, f.logFormat)
	o.Listen = cmp.Or(o.Listen, ":0")
	o.AdminListen = cmp.Or(o.AdminListen, ":0")
	switch {
	case o.Retention == 0:
		return errors.New("--retention must be at least 1h")
	case o.TaskQueue == "":
		return errors.New("--task-queue must be a short, printable name")
	case o.ConfigFile == "" && cmd.Flags().Changed("secret") && strings.TrimSpace(o.Secret) == "":
		return errors.New("PERCH_SECRET is empty; set it to the endpoint's secret, which looks like whsec_ " +
			"followed by base64, or unset it to get one for development")
	case o.Temporal.HostPort == "":
		return nil
	}
	fromEnvironment, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return fmt.Errorf("reading the TEMPORAL_ settings: %w", err)
	}
	fromEnvironment.HostPort = o.Temporal.HostPort
	o.Temporal = fromEnvironment
	return nil
}

// serve runs Perch until ctx ends, and reloads its config on each SIGHUP.
func (f *serveFlags) serve(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer close(hangups)
	defer signal.Stop(hangups)

	p, err := startPerch(ctx, f.options)
	if err != nil {
		return err
	}
	go func() {
		for range hangups {
			_ = p.Reload() // Perch logs the result.
		}
	}()
	f.printBanner(p)

	failure := p.Wait(ctx)
	if failure == nil {
		f.options.Logger.Info("draining")
	}
	return errors.Join(failure, p.Stop(context.WithoutCancel(ctx)))
}

func startPerch(ctx context.Context, options perch.Options) (*perch.Perch, error) {
	p, err := perch.New(options)
	if err != nil {
		return nil, err
	}
	if err := p.Start(ctx); err != nil {
		return nil, err
	}
	return p, nil
}
