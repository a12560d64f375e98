package perch

import (
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/internal/engine"
	"github.com/perch/perch/internal/server"
)

// Options configure a [Perch]. The only thing required is a Temporal to use: set
// Embedded, Temporal.HostPort or Client. Where an option has a flag in "perch serve",
// its comment names the flag.
//
// Secret, Forward, ForwardSecret, Store, EncryptionKey and AdminToken may each be written
// as file:PATH or env:NAME, to read the value from a file or an environment variable.
type Options struct {
	// ConfigFile is the path of perch.yaml (--config). If it is empty, Perch has one
	// source, which the next six options describe.
	ConfigFile string
	// Scheme is that source's scheme and name, so it is served at /webhooks/<Scheme>. Empty means "bird" (--scheme).
	Scheme string
	// Path is a second path for that source (--path).
	Path string
	// PublicURL is the URL that the sender was given, if its signature covers that (--public-url).
	PublicURL string
	// Secret holds that source's signing secrets, one on each line (--secret). If it
	// is empty, Perch makes a secret for development, and saves it in the data folder.
	Secret string
	// Forward, unless it is empty, is a URL to which every event is posted. If Scheme is set,
	// each request is made as the sender would make it (--forward).
	Forward string
	// ForwardSecret signs those posts as Standard Webhooks instead. Without a Scheme,
	// empty means the first of Secret (--forward-secret).
	ForwardSecret string

	// Funcs are the functions that go steps may call.
	Funcs activities.Funcs
	// Workflows are your Temporal workflow functions, by the names that workflow steps
	// use. They run on Perch's task queue.
	Workflows map[string]any
	// Activities are the Temporal activities that those workflows call. Each is a
	// function, or a pointer to a struct whose methods are activities.
	Activities []any
	// Logger receives all of Perch's logs. Nil means [slog.Default].
	Logger *slog.Logger

	// Temporal holds the options with which Perch connects to an existing Temporal, if
	// its HostPort is set (--temporal). Perch adds its encryption, metrics and logger.
	Temporal client.Options
	// Client is a Temporal client that you have dialed, and that you close after Stop.
	// Perch then dials nothing. Set Temporal to the options that you dialed with, or at
	// least their Namespace and DataConverter. If you set EncryptionKey, pass those
	// options through [WithEncryption] before you dial.
	Client client.Client
	// Embedded is embedded.Start. It runs Temporal's server in this process, on files in
	// the data folder. It is used only if neither Client nor Temporal.HostPort is set.
	Embedded engine.Start
	// EmbeddedListen is that server's address, on loopback. Empty means a free port (--temporal-listen).
	EmbeddedListen string
	// EmbeddedUIListen is the address of its UI, on loopback. Empty means no UI (--ui-listen).
	EmbeddedUIListen string
	// TemporalUI is the URL of an existing Temporal's UI. The console links to it, and
	// it may have payloads decrypted by the admin handler (--ui-url).
	TemporalUI string
	// TaskQueue is the Temporal task queue. Empty means "perch" (--task-queue).
	TaskQueue string
	// Role is "receiver", "worker" or "all". Empty means "all" (--role).
	Role string

	// DataDir is the data folder. Empty means ./perch-data. It is created only if
	// something needs it, and only one Perch can use it at a time (--data).
	DataDir string
	// Store is "sqlite", "none" or a postgres:// URL. It keeps the event log, statuses, waits, queues,
	// groups, large values and OAuth2 tokens. Empty means "sqlite" with embedded Temporal, and otherwise "none" (--store).
	Store string
	// Spool is "on" or "off". The spool keeps events in the data folder while Temporal is
	// busy or unavailable. Empty means "on" with embedded Temporal, and otherwise "off" (--spool).
	Spool string
	// SpoolSize is the most bytes that the spool holds. Zero means 1 GiB (--spool-size).
	SpoolSize int64
	// Retention is how long events, and so their ids, are remembered. Zero means 30
	// days, and the least is an hour (--retention).
	Retention time.Duration
	// EncryptionKey encrypts stored events. It holds keys separated by spaces, or is
	// file:PATH. The first key encrypts, and any of them decrypts (--encryption-key).
	EncryptionKey string
	// Forget lists the ids of stores or encryption keys that the task queue may do without (--forget).
	Forget []string

	// Listen, unless it is empty, is an address at which Perch serves [Perch.Handler]
	// itself, with its own timeouts and limits (--listen).
	Listen string
	// TLSCert and TLSKey are PEM files with which Listen serves HTTPS. They are loaded
	// again when they change (--tls-cert, --tls-key).
	TLSCert, TLSKey string
	// ACMEDomains are names for which Listen gets certificates automatically. Setting
	// them accepts the certificate authority's terms (--acme-domain).
	ACMEDomains []string
	// ACMEEmail is an address at which the authority can reach you (--acme-email).
	ACMEEmail string
	// ACMEDirectory is the authority's URL. Empty means Let's Encrypt (--acme-directory).
	ACMEDirectory string
	// AdminListen, unless it is empty, is an address at which Perch serves
	// [Perch.AdminHandler] itself. It must be on loopback unless AdminToken is set (--admin-listen).
	AdminListen string
	// AdminURL is where browsers reach the admin handler, if you serve it yourself.
	// The embedded Temporal UI needs it to show encrypted payloads.
	AdminURL string
	// AdminToken, unless it is empty, is needed for every request to the admin handler
	// and to the embedded Temporal UI. It must have at least 16 characters (--admin-token).
	AdminToken string

	// ExportTraces exports traces if OpenTelemetry's OTEL_ variables say where to. It then
	// replaces OpenTelemetry's global tracer provider and propagator. If your program sets
	// those itself, leave this off, and add the SDK's tracing interceptor to Temporal.
	ExportTraces bool
	// TuneProcess lets Perch change settings of the whole process: the pace of the garbage
	// collector, and the Temporal SDK's workflow cache and binary checksum. "perch serve"
	// sets it, and Perch's published figures for speed and memory depend on it.
	TuneProcess bool
}

// WithEncryption returns options for dialing an [Options.Client] that encrypts with
// these keys, which are written as [Options.EncryptionKey] is. Everything that the
// client sends to Temporal is then encrypted, including your own workflows' payloads.
func WithEncryption(options client.Options, encryptionKey string) (client.Options, error) {
	return server.WithEncryption(options, encryptionKey)
}
