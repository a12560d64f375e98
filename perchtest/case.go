// Package perchtest tests handlers. It plays events through Perch's real
// workflow and activities, with stubbed replies and a clock that skips, and
// compares the calls made with those expected. It needs no server and no secrets.
//
// The types here are also the form of the cases.yaml that "perch test" reads.
package perchtest

import (
	"encoding/json"

	"github.com/perch/perch/internal/plan"
)

// Duration is a [time.Duration] that YAML writes as 15m or 3d.
type Duration = plan.Duration

// Case is a story: what arrives, what the world answers, and what must come of it.
type Case struct {
	Name   string  `json:"name"`
	Events []Event `json:"events"`
	// Replies are keyed by "handler/step". Each attempt takes the next, and the
	// last is repeated. A step that has none succeeds with an empty answer.
	Replies map[string][]Reply `json:"replies,omitempty"`

	// Calls are all the calls expected. Each handler's must be in order; how
	// different handlers' calls interleave does not matter.
	Calls []Call `json:"calls,omitempty"`
	// Failed gives, for each handler that must fail, part of its error. No other may fail.
	Failed map[string]string `json:"failed,omitempty"`
	// Status gives the final status of some resources, by key.
	Status map[string]string `json:"status,omitempty"`
}

// Event is one delivery. It needs one of Type, Body and File.
type Event struct {
	// Type makes a body as the source's sender would. With Body or File, it is for a sender that puts the type in a header.
	Type string `json:"type,omitempty"`
	// Data goes with Type. Without it, the data is that of the built-in sample.
	Data json.RawMessage `json:"data,omitempty"`
	// Time goes with Type, in RFC 3339. The default is the time of arrival.
	Time string `json:"time,omitempty"`
	// Body is the whole body.
	Body json.RawMessage `json:"body,omitempty"`
	// File holds the whole body. In a cases file, it is relative to that file.
	File string `json:"file,omitempty"`

	// ID is msg_1, msg_2 and so on by default. Repeat one to send a duplicate.
	ID string `json:"id,omitempty"`
	// Source is by default the only one, or else bird.
	Source string `json:"source,omitempty"`
	// After is the time since the event before.
	After Duration `json:"after,omitempty"`
}

// Reply is the world's answer to one attempt.
type Reply struct {
	// Status is an HTTP status, 200 by default.
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    json.RawMessage   `json:"json,omitempty"`

	// Rows and RowsAffected answer a sql step. Without Rows, one row is affected by default.
	Rows         []json.RawMessage `json:"rows,omitempty"`
	RowsAffected *int              `json:"rows_affected,omitempty"`

	// Output is the result of a workflow step, or of a go step whose function
	// is not to run. A function that does run gets its step's replies as the
	// answers to its requests.
	Output json.RawMessage `json:"output,omitempty"`

	// Error fails the attempt, as a lost connection would.
	Error string `json:"error,omitempty"`
	// Permanent makes Error one that is not retried, as a broken constraint is.
	Permanent bool `json:"permanent,omitempty"`
}

// Call is a request, a statement, or a call to a function or workflow. In an
// expectation, only the fields that are set are compared.
type Call struct {
	// Step is "handler/step".
	Step string `json:"step"`
	// Event is the id of the event being handled.
	Event string `json:"event,omitempty"`
	// At is the time from the first event to the first attempt, to the second.
	At Duration `json:"at,omitempty"`
	// Attempts counts the times that this same call was made.
	Attempts int `json:"attempts,omitempty"`

	To     string `json:"to,omitempty"`
	Method string `json:"method,omitempty"`
	// Path is what the step adds to the destination's URL, escaped as it is sent.
	Path  string            `json:"path,omitempty"`
	Query map[string]string `json:"query,omitempty"`
	// Headers need list only those that matter.
	Headers map[string]string `json:"headers,omitempty"`
	JSON    json.RawMessage   `json:"json,omitempty"`
	Form    map[string]string `json:"form,omitempty"`

	// Args are a sql step's values.
	Args []json.RawMessage `json:"args,omitempty"`
	// Input is what a workflow or a stubbed function is given.
	Input json.RawMessage `json:"input,omitempty"`
}

// Result is what came of a case.
type Result struct {
	// Calls are in the order of their first attempts.
	Calls []Call
	// Failed gives the error of each handler that failed, for any event.
	Failed map[string]string
	// Status gives the final status of each resource that an event was about.
	Status map[string]string
}
