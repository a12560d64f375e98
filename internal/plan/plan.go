// Package plan holds the types and names that the workflow and its activities
// exchange. All of them are recorded in workflow history, so fields are only ever
// added, and a change that an older worker would misread raises [Version].
package plan

import (
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text/timetext"
)

// Version is the newest plan format that this build can run. A workflow keeps to the
// commands of its plan's version, so that the histories of older plans replay.
//
// Version 2 passes large outputs by reference, keeps a workflow within Temporal's limits,
// and has loops, pages, hours, cancel_on and flow control. Version 3 makes inline attempts
// at one step after another, and for several handlers at once.
const Version = 3

// PlanHandler stands in for a handler's name where planning itself is what fails.
const PlanHandler = "(plan)"

// The activities, by the names under which they are registered.
const (
	ActivityPlan         = "perch.plan"
	ActivityEvaluate     = "perch.evaluate"
	ActivityHTTP         = "perch.http"
	ActivitySQL          = "perch.sql"
	ActivityGo           = "perch.go"
	ActivityCheckWait    = "perch.look"
	ActivityReadResource = "perch.status"
	ActivityWakeWaits    = "perch.wake"
	// ActivitySave does nothing. It is canceled as it is scheduled, in order to end a workflow task.
	ActivitySave = "perch.save"
)

// SignalWake tells a workflow that an event it may be waiting for is recorded.
const SignalWake = "wake"

// WakeSignal is the argument of [SignalWake]. An older Perch sends none, which wakes every wait.
type WakeSignal struct {
	// EventID is the workflow id of the event that was recorded.
	EventID string `json:"event,omitempty"`
	// Steps lists the waits that the event may end, each as "handler/step".
	Steps []string `json:"steps,omitempty"`
}

// WakeRequest is the input of [ActivityWakeWaits].
type WakeRequest struct {
	// Event is the event as it was recorded.
	Event event.Event `json:"event"`
	// Parent is the resource of which the event's resource is a part, if any.
	Parent string `json:"parent,omitempty"`
}

// Request is the input of [ActivityPlan] and [ActivityReadResource].
type Request struct {
	Event event.Event `json:"event"`
	// OnlyHandler limits the plan to one handler, for a retry or a replay.
	OnlyHandler string `json:"only,omitempty"`
	// Started says that the handler has already run a step, so its conditions are not checked again.
	Started bool `json:"begun,omitempty"`
	// Resource, if it is set, is the state that the handler saw before. A retry sees the same state.
	Resource *Resource `json:"resource,omitempty"`
	// Now is the value of `now` in the handlers' conditions.
	Now time.Time `json:"now,omitzero"`
}

// Plan lists the handlers and steps that the config had for an event when its workflow
// started. The workflow follows the plan, so a later edit of the config cannot break it.
type Plan struct {
	Version  int       `json:"version"`
	Handlers []Handler `json:"handlers,omitempty"`
	Skipped  []Skip    `json:"skipped,omitempty"`
	Resource *Resource `json:"resource,omitempty"`
	// WakeLater is set if the event has too many waits to wake while it is planned.
	WakeLater *WakeRequest `json:"wake_later,omitempty"`
	// HasStore says that large outputs can be kept in the store.
	HasStore bool `json:"store,omitempty"`
	// OperatorTimeout is how long a failed handler waits for an operator.
	OperatorTimeout Duration `json:"park_for"`
	// RedactSearchAttributes keeps the text of errors out of search attributes, which cannot be encrypted.
	RedactSearchAttributes bool `json:"discreet,omitempty"`
}

// Handler is a named list of steps.
type Handler struct {
	Name      string `json:"name"`
	Steps     []Step `json:"steps,omitempty"`
	OnFailure []Step `json:"on_failure,omitempty"`
	// CancelOn lists the events that stop the handler.
	CancelOn []Watch `json:"cancel_on,omitempty"`
	// ReadsResource says that some step's expression uses `resource`.
	ReadsResource bool `json:"reads_resource,omitempty"`
	// Turn is set if the handler runs in order.
	Turn *Turn `json:"turn,omitempty"`
	// Error is why the handler fails before its first step.
	Error string `json:"error,omitempty"`
}

// Skip is a handler that does not run, and why.
type Skip struct {
	Handler string `json:"handler"`
	Reason  string `json:"reason"`
}

// Resource is the state of the thing that an event is about.
type Resource struct {
	Key     string `json:"key"`
	Status  string `json:"status"`
	Version int64  `json:"version"`
	// FirstAt is the time of the resource's earliest event. It is set only if an expression may read it.
	FirstAt time.Time `json:"first_at,omitzero"`
}

// Duration is a [time.Duration] that is written as "15m" or "3d".
type Duration time.Duration

// Std returns d as a [time.Duration].
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return timetext.FormatDuration(d.Std()) }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(s []byte) error {
	parsed, err := timetext.ParseDuration(string(s))
	*d = Duration(parsed)
	return err
}

// LoneHandlerKey is set in a workflow's context if at most one handler of the worker's config can match its event.
// It changes only when a workflow task ends, and nothing that is replayed.
type LoneHandlerKey struct{}
