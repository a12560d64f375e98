package plan

import (
	"encoding/json"
	"iter"
	"reflect"
	"strings"
	"time"
)

// Kind names what a step does.
type Kind string

// The kinds of step.
const (
	KindHTTP     Kind = "http"
	KindSQL      Kind = "sql"
	KindGo       Kind = "go"
	KindWorkflow Kind = "workflow"
	KindWait     Kind = "wait"
	KindSleep    Kind = "sleep"
	KindStop     Kind = "stop"
	KindFail     Kind = "fail"
	KindForEach  Kind = "for_each"
)

// Step is one checked step, with its defaults filled in.
type Step struct {
	ID string `json:"id"`
	If string `json:"if,omitempty"`
	Action
	Retry   Retry    `json:"retry,omitzero"`
	Timeout Duration `json:"timeout,omitempty"`
	Hours   *Hours   `json:"hours,omitempty"`
	// SleepsUntil says that Sleep gives the time at which to wake, and not a duration.
	SleepsUntil bool `json:"sleeps_until,omitempty"`

	// Reads lists the steps whose output this step's expressions use.
	Reads []string `json:"reads,omitempty"`
	// Omits lists, for some of those steps, the fields of their KeepFields that this step does not use.
	Omits map[string][]string `json:"omits,omitempty"`
	// Vars holds the config's vars that this step's expressions use.
	Vars Vars `json:"vars,omitempty"`
	// IgnoresBody says that a step inside a loop does not use the event's body, which then need not be loaded.
	IgnoresBody bool `json:"ignores_body,omitempty"`
	// ReadsNow says that an expression uses `now`.
	ReadsNow bool `json:"reads_now,omitempty"`
	// NeedsVersion2 says that a worker from before plan version 2 would misread the step.
	NeedsVersion2 bool `json:"v2,omitempty"`
	// Keep says that a later expression reads the large field of the output.
	Keep bool `json:"keep,omitempty"`
	// KeepFields lists the fields of the output that are kept only because a later expression names them.
	KeepFields []string `json:"keep_fields,omitempty"`
	// Queue is the task queue of the step's destination. Empty means the workflow's.
	Queue string `json:"queue,omitempty"`
	// Inline lets the first attempt run inside the workflow task.
	Inline bool `json:"inline,omitempty"`
	// IdempotencyTTL is how long the destination remembers an idempotency key and
	// its response. Zero means that a key never needs to be changed.
	IdempotencyTTL Duration `json:"key_memory,omitempty"`
	// KeyMemory is a copy of IdempotencyTTL in a loaded config.
	//
	// Deprecated: Use IdempotencyTTL.
	KeyMemory Duration `json:"-"`
}

// Paginates reports whether the step reads a list page by page.
func (s Step) Paginates() bool { return s.HTTP != nil && s.HTTP.Paginate != nil }

// RejectsMembers reports whether the step fails only some members of a group.
func (s Step) RejectsMembers() bool { return s.Fail != nil && s.Fail.Events != nil }

// Vars holds the values of the config's vars, by name.
type Vars map[string]json.RawMessage

// Walk yields each step, and after a loop the steps inside it. The name of a step
// inside a loop begins with the loop's name, as in "files.put".
func Walk(steps []Step) iter.Seq2[string, Step] {
	return func(yield func(string, Step) bool) {
		for _, s := range steps {
			if !yield(s.ID, s) {
				return
			}
			if s.ForEach == nil {
				continue
			}
			for name, inner := range Walk(s.ForEach.Steps) {
				if !yield(s.ID+"."+name, inner) {
					return
				}
			}
		}
	}
}

// Action is what a step does. Exactly one field is set. The fields that the schema
// leaves out have another form in perch.yaml, which package config defines.
type Action struct {
	// HTTP calls an http or bird destination. It gives `status`, `json`, `headers`, `text` and `body`.
	HTTP *HTTP `json:"http,omitempty"`
	// SQL runs one statement. It gives `rows_affected` and `rows`.
	SQL *SQL `json:"sql,omitempty"`
	// Go calls a function registered in your own main. It gives `output`.
	Go *Go `json:"go,omitempty"`
	// Workflow runs your own Temporal workflow as a child. It gives `output`.
	Workflow *Workflow `json:"workflow,omitempty"`
	// Wait waits for an event about a resource.
	Wait *Wait `json:"wait,omitempty" jsonschema:"-"`
	// Sleep delays the handler for a duration such as 15m or 3d.
	Sleep string `json:"sleep,omitempty" jsonschema:"-"`
	// Stop ends the handler, successfully, if this condition is true. In a loop it ends only the item.
	Stop string `json:"stop,omitempty"`
	// Fail fails the handler with a message. In a loop it fails only the item.
	Fail *Fail `json:"fail,omitempty"`
	// ForEach runs steps for each item of a list.
	ForEach *ForEach `json:"for_each,omitempty" jsonschema:"-"`
}

// actionKinds holds the kind of each field of [Action], which is the field's JSON name.
var actionKinds = func() (kinds []Kind) {
	for field := range reflect.TypeFor[Action]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		kinds = append(kinds, Kind(name))
	}
	return kinds
}()

// Kinds lists the kinds whose fields are set.
func (a Action) Kinds() []Kind {
	var kinds []Kind
	fields := reflect.ValueOf(a)
	for i, kind := range actionKinds {
		if !fields.Field(i).IsZero() {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Kind returns the kind whose field is set. It is empty unless exactly one is set.
func (a Action) Kind() Kind {
	if kinds := a.Kinds(); len(kinds) == 1 {
		return kinds[0]
	}
	return ""
}

// addressed is implemented by the actions that go to a destination.
type addressed interface{ destination() string }

func (h *HTTP) destination() string { return h.To }
func (s *SQL) destination() string  { return s.To }
func (g *Go) destination() string   { return g.To }

// Destination returns the name of the destination that the action goes to, or "".
func (a Action) Destination() string {
	fields := reflect.ValueOf(a)
	for i := range actionKinds {
		if field := fields.Field(i); !field.IsZero() {
			if action, ok := reflect.TypeAssert[addressed](field); ok {
				return action.destination()
			}
		}
	}
	return ""
}

// HTTP is a request. Without `json`, `form`, `body` or `multipart`, a POST, PUT or PATCH
// carries the sender's exact bytes and content type.
type HTTP struct {
	// To names the destination.
	To string `json:"to"`
	// Method is POST by default.
	Method string `json:"method,omitempty"`
	// Path is added to the destination's URL. Each ${{ }} stays within one segment.
	Path string `json:"path,omitempty"`
	// Query holds query parameters. One whose value is null is left out.
	Query map[string]string `json:"query,omitempty"`
	// Headers holds request headers. Credentials belong on the destination.
	Headers map[string]string `json:"headers,omitempty"`
	// JSON is the body, with ${{ }} in any of its values.
	JSON json.RawMessage `json:"json,omitempty"`
	// Form is a URL-encoded body.
	Form map[string]string `json:"form,omitempty"`
	// Body is a body of text or bytes, such as "${{ steps.get.body }}". Give its Content-Type under `headers`.
	Body string `json:"body,omitempty"`
	// Multipart is a multipart/form-data body. Each field is text, a part with `body`, `filename`
	// and `content_type`, or a list of those.
	Multipart json.RawMessage `json:"multipart,omitempty"`
	// Paginate repeats the request for each page of a list. The step then also gives `items`.
	Paginate *Paginate `json:"paginate,omitempty"`
	// Forward makes the request that the sender would make now: its body, content type, query and
	// kept headers, with a new signature of its own kind. Any status but 2xx is retried.
	Forward bool `json:"forward,omitempty"`
	// Accept lists statuses that count as success, besides 2xx.
	Accept []int `json:"accept,omitempty"`
	// RetryOn lists statuses to retry, besides 408, 425, 429 and 5xx.
	RetryOn []int `json:"retry_on,omitempty"`
	// SignWith is an env: or file: secret that signs the request, in place of the destination's.
	SignWith string `json:"sign_with,omitempty"`
}

// Paginate says how to read a list that comes in pages. Its expressions read each response as `page`.
type Paginate struct {
	// Items is the list of one page's items, such as "${{ page.json.data }}".
	Items string `json:"items"`
	// Next is the query parameters that ask for the next page, a template for that page's URL, or `link`
	// to follow Link headers. The list ends when there is no URL, or when none of the parameters has a value.
	Next json.RawMessage `json:"next"`
	// While is a condition. The list also ends at a page for which it is false.
	While string `json:"while,omitempty"`
}

// SQL is one statement.
type SQL struct {
	// To names the destination.
	To string `json:"to"`
	// Query is fixed text, with the database's own placeholders: $1 or ?.
	Query string `json:"query"`
	// Args are the placeholders' values.
	Args []json.RawMessage `json:"args,omitempty"`
}

// Go is a call to a registered function. It may be written as just the name.
type Go struct {
	// Func is the name under which the function is registered.
	Func string `json:"func"`
	// Input is decoded into the function's input. The default is the event's data.
	Input json.RawMessage `json:"input,omitempty"`
	// To names a destination whose rate and concurrency the function shares.
	To string `json:"to,omitempty"`
}

// SetName implements the short form, `go: name`.
func (g *Go) SetName(name string) { g.Func = name }

// Workflow is a child workflow. It may be written as just the name.
type Workflow struct {
	// Name is the workflow type.
	Name string `json:"name"`
	// TaskQueue is where its worker listens. The default is Perch's own.
	TaskQueue string `json:"task_queue,omitempty"`
	// Input is its one argument. The default is the event's data.
	Input json.RawMessage `json:"input,omitempty"`
}

// SetName implements the short form, `workflow: name`.
func (w *Workflow) SetName(name string) { w.Name = name }

// Wait is a wait for an event. Events that arrived before the wait started count too.
type Wait struct {
	// For lists the event types that end the wait. A * matches any text.
	For []string `json:"for"`
	// Timeout is how long to wait before going on with `timed_out` true.
	Timeout Duration `json:"timeout,omitempty"`
	// TimeoutTemplate takes the place of Timeout if an expression computes it.
	TimeoutTemplate string `json:"timeout_template,omitempty"`
	// If is a condition on `awaited`, the event under consideration.
	If string `json:"if,omitempty"`
	// Resource is the key to watch. The default is this event's resource.
	Resource string `json:"resource,omitempty"`
	// Source is the source to watch. The default is this event's.
	Source string `json:"source,omitempty"`
}

// Fail is a failure that the config asks for. It may be written as just the message.
type Fail struct {
	// Message is the error that operators see. It may hold ${{ }}.
	Message string `json:"message"`
	// Events lists the ids of the members of a group that fail, as in "${{ steps.send.json.rejected }}".
	// The later steps run for the others. If the list is empty, nothing fails.
	Events json.RawMessage `json:"events,omitempty"`
}

// SetName implements the short form, `fail: message`.
func (f *Fail) SetName(message string) { f.Message = message }

// Hours is the time of day at which a step may make attempts.
type Hours struct {
	// Between is the first and the last time, as in "08:00-21:00". It may span midnight.
	Between string `json:"between"`
	// Zone is the name of a time zone, such as Europe/Berlin. It may hold ${{ }}. The default is UTC.
	Zone string `json:"zone,omitempty"`
}

// Retry says how long to keep trying a step.
type Retry struct {
	// Attempts is the maximum number of attempts, including the first. The default is no limit.
	Attempts int `json:"attempts,omitempty"`
	// Within is how long to keep trying. The default is 3d, or 2h for a bird destination.
	Within Duration `json:"within,omitempty"`
	// Wait is the delay after the first failure; it doubles each time. The default is 1s.
	Wait Duration `json:"wait,omitempty"`
	// MaxWait is the longest delay. The default is 10m.
	MaxWait Duration `json:"max_wait,omitempty"`
}

// Pause returns the delay between the given attempt, counted from 1, and the next.
func (r Retry) Pause(attempt int) time.Duration {
	pause := r.Wait
	for ; attempt > 1 && pause < r.MaxWait; attempt-- {
		pause *= 2
	}
	return min(pause, r.MaxWait).Std()
}

// BypassesBreaker reports whether the step is tried even while its destination's circuit breaker is
// open. A step that limits its attempts usually has a fallback, which must not wait for the outage to end.
func (s Step) BypassesBreaker() bool { return s.Retry.Attempts > 0 }
