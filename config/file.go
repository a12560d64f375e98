package config

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/perch/perch/internal/plan"
)

// These types are perch.yaml as it is written. Their comments become the
// descriptions in perch.schema.json, which a test holds to them.

// The config of Perch, a webhook processor.
type file struct {
	// Sources are the senders. Each is served at /webhooks/<name>.
	Sources map[string]sourceSection `json:"sources"`
	// Destinations hold addresses and credentials. They are read at each attempt and never enter workflow history.
	Destinations map[string]destinationSection `json:"destinations,omitempty"`
	// Handlers say what to do with events. Those that match an event run side by side.
	Handlers map[string]handlerSection `json:"handlers,omitempty"`
	// Alerts posts a message when something starts to go wrong, and when it has stopped.
	Alerts *alertsSection `json:"alerts,omitempty"`
}

// Where and when to post alerts.
type alertsSection struct {
	// To names an http destination.
	To string `json:"to"`
	// Path is added to the destination's URL.
	Path string `json:"path,omitempty"`
	// Refusals is how many refused requests in five minutes are a surge. The default is 50.
	Refusals int `json:"refusals,omitempty"`
	// BacklogAge is how long work may wait its turn. The default is 15m.
	BacklogAge plan.Duration `json:"backlog_age,omitempty"`
	// Every is the time between checks. The default is 1m.
	Every plan.Duration `json:"every,omitempty"`
}

// One sender's endpoint.
type sourceSection struct {
	// Scheme is how the sender signs.
	Scheme string `json:"scheme"`
	// Secrets are env:NAME or file:PATH. Each may hold several, one on each line. One match is enough.
	Secrets []string `json:"secrets"`
	// IDPrefix goes before the delivery id in the workflow id, and ends in a colon. The default is none for a Standard Webhooks sender, and otherwise the source's name. Only one source may have none.
	IDPrefix string `json:"id_prefix,omitempty"`
	// MaxBody is the largest body, such as 256KiB. The default is 1MiB, or what the sender needs; the most is 25MiB. Over 1MiB needs a store.
	MaxBody byteSize `json:"max_body,omitempty"`
	// Gzip takes requests with that Content-Encoding. The inflated body must fit max_body too.
	Gzip bool `json:"gzip,omitempty"`
	// Ignore is a condition. An event that meets it is verified and acknowledged, and starts no workflow.
	Ignore string `json:"ignore,omitempty"`
	// Resource says what this source's events are about, so that Perch keeps timelines and statuses. Bird and the other email and SMS senders need none.
	Resource *resourceSection `json:"resource,omitempty"`

	// PublicURL is the URL that the sender was given, for one that signs it, as Twilio does. One with no path gets /webhooks/<name>.
	PublicURL string `json:"public_url,omitempty"`
	// Header carries Postmark's secret, in place of Basic authentication.
	Header string `json:"header,omitempty"`
	// IDFromBody is for GitHub and Shopify, whose ids are unsigned. With it, two deliveries with the same body are one event.
	IDFromBody bool `json:"id_from_body,omitempty"`
	// HMAC describes the scheme hmac.
	HMAC *hmacSection `json:"hmac,omitempty"`

	// APIKey is a Bird API key, as env:NAME or file:PATH. With one, `perch bird` manages the endpoint and a watchdog checks on it.
	APIKey string `json:"api_key,omitempty"`
	// WorkspaceID is needed with an organization key, one that begins bm_.
	WorkspaceID string `json:"workspace_id,omitempty"`
	// APIURL replaces the host of the key's region.
	APIURL string `json:"api_url,omitempty"`
	// Endpoint is the id or URL of the endpoint at Bird. The default is the one that was connected, or else the only one with this source's path.
	Endpoint string `json:"endpoint,omitempty"`
	// WatchEvery is how often the watchdog checks the endpoint. The default is 5m.
	WatchEvery plan.Duration `json:"watch_every,omitempty"`
	// AutoReplay has the watchdog ask Bird for the events that an outage missed.
	AutoReplay bool `json:"auto_replay,omitempty"`
}

// How a sender signs. A place is header:NAME, header:NAME:KEY for a value in a list such as "t=1,v1=ab", or body:a.b.
type hmacSection struct {
	// Header has the signature. It is NAME, or NAME:KEY.
	Header string `json:"header"`
	// Prefix comes before the signature, as "sha256=" does.
	Prefix string `json:"prefix,omitempty"`
	// Algorithm is sha256, the default, sha512 or sha1.
	Algorithm string `json:"algorithm,omitempty"`
	// Encoding is the signature's: hex, the default, or base64.
	Encoding string `json:"encoding,omitempty"`
	// Key is how the secret is written: text, the default, hex or base64.
	Key string `json:"key,omitempty"`
	// Signs is the signed text, in which {body}, {timestamp}, {id} and {header:NAME} stand for those. The default is "{body}".
	Signs string `json:"signs,omitempty"`
	// Timestamp is the place, in a header, of the time of signing.
	Timestamp string `json:"timestamp,omitempty"`
	// Tolerance is how far that may be from our clock. The default is 5m.
	Tolerance plan.Duration `json:"tolerance,omitempty"`
	// ID is the place of the delivery id. Without one, it is a digest of the body.
	ID string `json:"id,omitempty"`
	// Type is the place of the event's type.
	Type string `json:"type,omitempty"`
	// Time is the place of the event's time: RFC 3339, or Unix seconds or milliseconds.
	Time string `json:"time,omitempty"`
}

// How to find an event's resource and status.
type resourceSection struct {
	// Key names the resource, as in "${{ event.data.?order_id }}". If it is absent the event is about none.
	Key string `json:"key"`
	// Status is the status that the event reports. A word that the lifecycle lacks changes nothing.
	Status string `json:"status,omitempty"`
	// Lifecycle lists stages in order; a later one always wins. A stage is a status, or a list of which the latest event wins.
	Lifecycle [][]string `json:"lifecycle,omitempty"`
	// Time is when it happened, as RFC 3339 or Unix seconds. The default is the body's timestamp.
	Time string `json:"time,omitempty"`
}

// Somewhere that steps send to. It has one of http, sql and bird.
type destinationSection struct {
	HTTP *httpSection `json:"http,omitempty"`
	SQL  *sqlSection  `json:"sql,omitempty"`
	Bird *birdSection `json:"bird,omitempty"`
	// Rate limits attempts across all workers, as in 50/s, 600/m or 1000/h.
	Rate rate `json:"rate,omitempty"`
	// Concurrency limits attempts in flight on each worker.
	Concurrency int `json:"concurrency,omitempty"`
}

// A web service.
type httpSection struct {
	// URL is the base of every request. It may be env:NAME or file:PATH.
	URL string `json:"url"`
	// Headers go with every request. A value may be env:NAME or file:PATH, also after a word, as in "Bearer env:TOKEN".
	Headers map[string]string `json:"headers,omitempty"`
	// SignWith is a Standard Webhooks secret that signs every request.
	SignWith string `json:"sign_with,omitempty"`
}

// A database.
type sqlSection struct {
	// URL is postgres://…, mysql://… or sqlite:///path. It may be env:NAME or file:PATH.
	URL string `json:"url"`
}

// Bird's API.
type birdSection struct {
	// APIKey is env:NAME or file:PATH. The key names its region.
	APIKey string `json:"api_key"`
	// WorkspaceID is needed with an organization key, one that begins bm_.
	WorkspaceID string `json:"workspace_id,omitempty"`
	// URL replaces the region's host.
	URL string `json:"url,omitempty"`
}

// What to do with some events.
type handlerSection struct {
	// On lists event types. A * matches any text, as in "email.*".
	On []string `json:"on"`
	// Source limits the handler to some sources.
	Source []string `json:"source,omitempty"`
	// If is a further condition on the event.
	If string `json:"if,omitempty"`
	// Once lets at most one run of the handler through for each value.
	Once string `json:"once,omitempty"`
	// Steps run in order.
	Steps []stepSection `json:"steps"`
	// OnFailure steps run when the handler fails, and see `error`. The handler stays failed.
	OnFailure []stepSection `json:"on_failure,omitempty"`
}

// One step. It has one of http, sql, go, workflow, wait, sleep and stop.
type stepSection struct {
	// ID names the step for later steps, for retries and in its idempotency key. A step with a side effect needs one.
	ID string `json:"id,omitempty"`
	// If is a condition. When it is false the step is skipped.
	If string `json:"if,omitempty"`
	plan.Action
	Retry *plan.Retry `json:"retry,omitempty"`
	// Timeout limits one attempt. The default is 30s; a workflow step has none.
	Timeout plan.Duration `json:"timeout,omitempty"`
}

// eventData is the default input of go and workflow steps.
var eventData = json.RawMessage(`"${{ event.data }}"`)

type byteSize int64

func (b *byteSize) UnmarshalText(s []byte) error {
	size, err := humanize.ParseBytes(string(s))
	if err != nil || size == 0 || size > 1<<40 {
		return fmt.Errorf("%q is not a size such as 256KiB or 1MiB", s)
	}
	*b = byteSize(size)
	return nil
}

// rate is in attempts a second.
type rate float64

func (r *rate) UnmarshalText(s []byte) error {
	count, unit, _ := strings.Cut(string(s), "/")
	n, err := strconv.ParseFloat(strings.TrimSpace(count), 64)
	per := map[string]time.Duration{"s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour}[strings.TrimSpace(unit)]
	if valid := n > 0 && n <= 1e6; err != nil || !valid || per == 0 {
		return fmt.Errorf("%q is not a rate such as 50/s, 600/m or 1000/h", s)
	}
	*r = rate(n / per.Seconds())
	return nil
}
