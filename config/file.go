package config

import (
	"encoding/json"

	"github.com/perch/perch/internal/plan"
)

// The types in this file mirror perch.yaml as it is written. Their comments become the
// descriptions in perch.schema.json, so they are written for someone who is editing a
// config. After a change here, run: go test ./config -run SchemaFollows -update

// The configuration of Perch, a webhook processor.
type file struct {
	// Vars names plain values, which expressions read as vars.name. A value may be env:NAME.
	// They are recorded in workflow history, so they must not be secrets.
	Vars map[string]json.RawMessage `json:"vars,omitempty"`
	// Sources are the endpoints that senders post webhooks to. Each is served at /webhooks/<name>.
	Sources map[string]sourceSection `json:"sources"`
	// Destinations hold the addresses and credentials that steps use. They are read at each
	// attempt, and are never recorded in workflow history.
	Destinations map[string]destinationSection `json:"destinations,omitempty"`
	// Handlers say what to do with events. All handlers that match an event run concurrently.
	Handlers map[string]handlerSection `json:"handlers,omitempty"`
	// Alerts makes Perch post a message when a problem starts, and another when it ends.
	Alerts *alertsSection `json:"alerts,omitempty"`
}

// The alert settings say where and when to post alerts.
type alertsSection struct {
	// To is the name of the http destination that alerts are posted to.
	To string `json:"to"`
	// Path is appended to the destination's URL.
	Path string `json:"path,omitempty"`
	// Refusals is the number of refused requests in five minutes that raises an alert. The default is 50.
	Refusals int `json:"refusals,omitempty"`
	// BacklogAge is how long work may wait in a queue before an alert is raised. The default is 15m.
	BacklogAge plan.Duration `json:"backlog_age,omitempty"`
	// Every is the time between checks for problems. The default is 1m.
	Every plan.Duration `json:"every,omitempty"`
}

// A source is the endpoint that one sender posts its webhooks to.
type sourceSection struct {
	// Scheme says how the sender signs its requests.
	Scheme string `json:"scheme"`
	// Secrets are the signing secrets, as env:NAME or file:PATH. A variable or file may hold
	// several secrets, one on each line. A request is accepted if any of them matches.
	// A sender that publishes its keys, such as Amazon SNS, needs none.
	Secrets []string `json:"secrets,omitempty"`
	// Path is a second path at which the source is served, such as one that the sender already posts to.
	Path string `json:"path,omitempty"`
	// IDPrefix is put before the delivery id to form the workflow id. It must end in a colon.
	// By default a Standard Webhooks sender has no prefix, and any other has the source's name.
	// Only one source may have no prefix.
	IDPrefix string `json:"id_prefix,omitempty"`
	// MaxBody is the size limit of a request body, such as 256KiB. The default is 1MiB, or what
	// the sender is known to need. The maximum is 50MiB. A limit over 1MiB needs a store.
	MaxBody byteSize `json:"max_body,omitempty"`
	// Gzip allows requests with "Content-Encoding: gzip". The decompressed body must fit in max_body too.
	Gzip bool `json:"gzip,omitempty"`
	// Ignore is a condition. An event that meets it is verified and acknowledged, but starts no workflow.
	Ignore string `json:"ignore,omitempty"`
	// Resource says what this source's events are about, such as an order, so that Perch can keep
	// a timeline and a status for each. Bird and the other email and SMS senders do not need it.
	Resource *resourceSection `json:"resource,omitempty"`
	// FairBy gives an event's tenant, such as ${{ event.data.workspace_id }}. In a backlog, tenants take turns.
	FairBy string `json:"fair_by,omitempty"`
	// Bulk records an event without a workflow of its own, if it only joins groups or matches no handler.
	// It needs a store and the spool.
	Bulk bool `json:"bulk,omitempty"`

	// Type is the place of an event's type: header:NAME, query:NAME or body:a.b. The values of
	// several places are joined with dots. The default is where the scheme expects it.
	Type []string `json:"type,omitempty"`
	// ID is the place of an event's id, or several places whose values together are unique. If
	// any of them has no value, the event gets the scheme's id or a digest.
	ID []string `json:"id,omitempty"`
	// Split is the place of an array whose elements are the events: body:a.b, or body for the
	// whole body. The places of the type and the id are then read from each element or,
	// if it has no such field, from the whole body.
	Split string `json:"split,omitempty"`
	// KeepHeaders lists headers to keep with each event, besides User-Agent and the sender's own.
	// A * matches any text, as in X-Acme-*. Credentials are never kept.
	KeepHeaders []string `json:"keep_headers,omitempty"`
	// KeepQuery names query parameters to keep although their names look like credentials, such as issueKey.
	KeepQuery []string `json:"keep_query,omitempty"`
	// AnswerProbes gives GET and HEAD requests status 200, for a sender that checks the URL first.
	AnswerProbes bool `json:"answer_probes,omitempty"`

	// PublicURL is the URL that the sender posts to. It is needed if the sender signs the URL, as
	// Twilio does. If it has no path, the source's is added.
	PublicURL string `json:"public_url,omitempty"`
	// Header is the name of the header that carries Postmark's secret. Without it, the secret is
	// expected in Basic authentication.
	Header string `json:"header,omitempty"`
	// IDFromBody derives the delivery id from the body, so that two deliveries with the same body
	// are one event. It applies to GitHub and Shopify, which do not sign their ids.
	IDFromBody bool `json:"id_from_body,omitempty"`
	// HMAC describes the sender's signature when the scheme is hmac.
	HMAC *hmacSection `json:"hmac,omitempty"`
	// Token says where a sender that does not sign puts the secret: header:NAME, query:NAME, basic or
	// bearer. The scheme token needs it. For Postmark, Brevo and SparkPost the default is basic.
	Token string `json:"token,omitempty"`
	// VerifyToken is the text that Meta sends when it checks the URL. It may be env:NAME or file:PATH.
	VerifyToken string `json:"verify_token,omitempty"`
	// Topics lists the ARNs of the Amazon SNS topics to accept. A * in a topic's name matches any text.
	Topics []string `json:"topics,omitempty"`
	// ServiceAccount is the email address of the account that a Pub/Sub subscription pushes as.
	ServiceAccount string `json:"service_account,omitempty"`
	// Audience is the audience of a Pub/Sub subscription. The default is public_url.
	Audience string `json:"audience,omitempty"`
	// WebhookID is the id that PayPal gave the webhook.
	WebhookID string `json:"webhook_id,omitempty"`

	// APIKey is a Bird API key, as env:NAME or file:PATH. It lets `perch bird` manage the endpoint
	// at Bird, and turns on a watchdog that checks the endpoint regularly.
	APIKey string `json:"api_key,omitempty"`
	// WorkspaceID is the id of the Bird workspace. It is needed with an organization key, which begins with bm_.
	WorkspaceID string `json:"workspace_id,omitempty"`
	// APIURL is the URL of Bird's API. The default depends on the region of the API key.
	APIURL string `json:"api_url,omitempty"`
	// Endpoint is the id or URL of the endpoint at Bird. The default is the one that `perch bird connect`
	// connected or, if there is none, the only endpoint whose URL has this source's path.
	Endpoint string `json:"endpoint,omitempty"`
	// WatchEvery is how often the watchdog checks the endpoint. The default is 5m.
	WatchEvery plan.Duration `json:"watch_every,omitempty"`
	// AutoReplay makes the watchdog ask Bird to resend the events that were missed during an outage.
	AutoReplay bool `json:"auto_replay,omitempty"`
}

// The hmac settings describe how a sender signs its requests. Some of them give the place of
// a value in the request. A place is header:NAME for a whole header, header:NAME:KEY for one value in
// a header such as "t=1,v1=ab", query:NAME for a parameter, or body:a.b for a field of the body.
type hmacSection struct {
	// Header is the header that holds the signature, as NAME or NAME:KEY.
	Header string `json:"header"`
	// Prefix is the text that comes before the signature, such as "sha256=".
	Prefix string `json:"prefix,omitempty"`
	// Algorithm is sha256, sha512 or sha1. The default is sha256.
	Algorithm string `json:"algorithm,omitempty"`
	// Encoding is how the signature is encoded: hex or base64. The default is hex.
	Encoding string `json:"encoding,omitempty"`
	// Key is how the secret is encoded: text, hex or base64. The default is text.
	Key string `json:"key,omitempty"`
	// Signs is a template for the text that the sender signs. In it, {body}, {timestamp}, {id}, {url},
	// {method} and {header:NAME} are replaced by those parts of the request. The default is "{body}".
	Signs string `json:"signs,omitempty"`
	// Timestamp is the place of the time at which the request was signed. It must be in a header.
	Timestamp string `json:"timestamp,omitempty"`
	// TimestampFormat is how the sender writes that time, which Perch needs in order to forward a
	// request: seconds, milliseconds or rfc3339. The default is seconds.
	TimestampFormat string `json:"timestamp_format,omitempty"`
	// Tolerance is how far the timestamp may differ from Perch's clock. The default is 5m.
	Tolerance plan.Duration `json:"tolerance,omitempty"`
	// ID is the place of the delivery id. Without it, the id is a digest of the body and the type.
	ID string `json:"id,omitempty"`
	// Type is the place of the event's type.
	Type string `json:"type,omitempty"`
	// Time is the place of the event's time, which is in RFC 3339, Unix seconds or Unix milliseconds.
	Time string `json:"time,omitempty"`
}

// The resource settings say how to find the thing that an event is about, and its status.
type resourceSection struct {
	// Key is a template that identifies the resource, such as "${{ event.data.?order_id }}".
	// If its value is absent, the event has no resource.
	Key string `json:"key"`
	// Status is a template for the status that the event reports. A status that is not in the
	// lifecycle is ignored.
	Status string `json:"status,omitempty"`
	// Lifecycle lists the stages of a resource in order. A later stage always replaces an earlier one.
	// A stage is one status or a list of statuses. Within a list, the event with the latest time wins.
	Lifecycle [][]string `json:"lifecycle,omitempty"`
	// Time is a template for when the event happened, in RFC 3339 or Unix seconds. The default is
	// the timestamp in the body.
	Time string `json:"time,omitempty"`
}

// A destination is a service or database that steps send to. It has exactly one of http, sql and bird.
type destinationSection struct {
	HTTP *httpSection `json:"http,omitempty"`
	SQL  *sqlSection  `json:"sql,omitempty"`
	Bird *birdSection `json:"bird,omitempty"`
	// Rate limits how often attempts are made, across all workers, as in 50/s, 600/m or 1000/h. It may be env:NAME.
	Rate rate `json:"rate,omitempty"`
	// Concurrency limits how many attempts each worker has in progress at the same time.
	Concurrency int `json:"concurrency,omitempty"`
	// Breaker is on or off. While it is on, as it is by default, the steps for a destination that is down
	// stay queued, and only one is tried every two seconds.
	Breaker string `json:"breaker,omitempty"`
}

// An http destination is a web service.
type httpSection struct {
	// URL is the base URL of every request. It may be env:NAME or file:PATH.
	URL string `json:"url"`
	// Headers are sent with every request. A value may be env:NAME or file:PATH, either alone or
	// after one word, as in "Bearer env:TOKEN".
	Headers map[string]string `json:"headers,omitempty"`
	// SignWith is a Standard Webhooks secret. If it is set, every request is signed with it.
	SignWith string `json:"sign_with,omitempty"`
	// OAuth2 makes Perch fetch an access token, and send it with every request.
	OAuth2 *oauth2Section `json:"oauth2,omitempty"`
	// TLS holds a private certificate authority, a client certificate, or both.
	TLS *tlsSection `json:"tls,omitempty"`
}

// The oauth2 settings say how to get an access token. Each value but the scopes may be env:NAME or file:PATH.
type oauth2Section struct {
	// TokenURL is the URL of the token endpoint.
	TokenURL string `json:"token_url"`
	ClientID string `json:"client_id"`
	// ClientSecret may be left out only with a refresh token.
	ClientSecret string `json:"client_secret,omitempty"`
	// RefreshToken is used in place of the client credentials grant. If the server replaces
	// it, Perch keeps the new one in the store.
	RefreshToken string   `json:"refresh_token,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`
	// Params holds further parameters for the token endpoint, such as audience.
	Params map[string]string `json:"params,omitempty"`
}

// The tls settings are in PEM, each as file:PATH or env:NAME.
type tlsSection struct {
	// CA holds the certificate authorities to trust, in place of the system's.
	CA string `json:"ca,omitempty"`
	// Cert is the certificate that Perch presents, and needs a key.
	Cert string `json:"cert,omitempty"`
	// Key is the certificate's private key.
	Key string `json:"key,omitempty"`
}

// An sql destination is a database.
type sqlSection struct {
	// URL is postgres://…, mysql://… or sqlite:///path. It may be env:NAME or file:PATH.
	URL string `json:"url"`
}

// A bird destination is Bird's API.
type birdSection struct {
	// APIKey is a Bird API key, as env:NAME or file:PATH. The key also says which region to use.
	APIKey string `json:"api_key"`
	// WorkspaceID is the id of the Bird workspace. It is needed with an organization key, which begins with bm_.
	WorkspaceID string `json:"workspace_id,omitempty"`
	// URL is the URL of Bird's API. The default depends on the region of the API key.
	URL string `json:"url,omitempty"`
}

// A handler is a list of steps to run for the events that match it.
type handlerSection struct {
	// On lists the event types that the handler matches. A * matches any text, as in "email.*".
	On []string `json:"on"`
	// Source lists the sources that the handler matches. The default is all sources.
	Source []string `json:"source,omitempty"`
	// If is a condition that the event must also meet.
	If string `json:"if,omitempty"`
	// Once is a template, such as "${{ event.data.order_id }}". The handler runs at most once for each value.
	Once *onceSection `json:"once,omitempty"`
	// Order runs the handler for one event at a time for each key, earliest first.
	Order *orderSection `json:"order,omitempty"`
	// Debounce runs the handler once for the events of a key, when no more have come for a while.
	Debounce *debounceSection `json:"debounce,omitempty"`
	// Batch runs the handler once for many events.
	Batch *batchSection `json:"batch,omitempty"`
	// Threshold runs the handler only when enough events have happened within a time.
	Threshold *thresholdSection `json:"threshold,omitempty"`
	// CancelOn lists events that stop the handler, wherever it is. One that came earlier counts too.
	CancelOn []watchSection `json:"cancel_on,omitempty"`
	// Steps run one after another.
	Steps []stepSection `json:"steps"`
	// OnFailure lists steps that run when the handler fails. Their expressions can read `error`.
	// The handler still counts as failed afterwards.
	OnFailure []stepSection `json:"on_failure,omitempty"`
}

// A step is one action of a handler. It has exactly one of http, sql, go, workflow, for_each,
// wait, sleep, stop and fail.
type stepSection struct {
	// ID names the step. Later steps and retries refer to it, and it is part of the step's
	// idempotency key. A step with a side effect must have one.
	ID string `json:"id,omitempty"`
	// If is a condition. When it is false, the step is skipped.
	If string `json:"if,omitempty"`
	plan.Action
	// ForEach is a list, such as "${{ event.data.lines }}". The steps under `steps` run for each of
	// its items, and read it as `item` and `index`. It gives `items`.
	ForEach json.RawMessage `json:"for_each,omitempty"`
	// Concurrency is how many items of a loop run at once. The default is 1.
	Concurrency int `json:"concurrency,omitempty"`
	// Steps are the steps inside a loop.
	Steps []stepSection `json:"steps,omitempty"`
	// Wait waits for an event about a resource. It gives `timed_out` and `event`.
	Wait *waitSection `json:"wait,omitempty"`
	// Sleep delays the handler for a duration such as 15m or 3d, or until a time.
	Sleep *sleepSection `json:"sleep,omitempty"`

	// Hours holds back every attempt that would fall outside them.
	Hours *plan.Hours `json:"hours,omitempty"`
	Retry *plan.Retry `json:"retry,omitempty"`
	// Timeout limits one attempt. The default is 30s, except for a workflow step, which has no default limit.
	Timeout plan.Duration `json:"timeout,omitempty"`
}

// These settings select events about one resource.
type awaitedSection struct {
	// For lists the event types. A * matches any text.
	For []string `json:"for"`
	// If is a condition on `awaited`, the event under consideration.
	If string `json:"if,omitempty"`
	// Resource is the key to watch. The default is this event's resource.
	Resource string `json:"resource,omitempty"`
	// Source is the source to watch. The default is this event's.
	Source string `json:"source,omitempty"`
}

// An entry of cancel_on selects the events that stop a handler. It may be written as just their type.
type watchSection struct{ awaitedSection }

// SetName implements the short form, `cancel_on: invoice.paid`.
func (s *watchSection) SetName(eventType string) { s.For = []string{eventType} }

// A wait is a wait for an event. Events that arrived before the wait started count too.
type waitSection struct {
	awaitedSection
	// Timeout is how long to wait before going on with `timed_out` true. It may hold ${{ }}.
	Timeout string `json:"timeout,omitempty"`
}

// A sleep is a duration, or has the key until.
type sleepSection struct {
	// Until is the time at which to go on, such as "${{ now + duration('1h') }}".
	Until string `json:"until"`

	duration string
}

// SetName implements the short form, `sleep: 15m`.
func (s *sleepSection) SetName(duration string) { s.duration = duration }
