// Package event defines a verified webhook event, the id of its workflow, and
// how its body is converted to JSON.
package event

import (
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"
)

// ErrDuplicate reports that an event's workflow has already been started.
var ErrDuplicate = errors.New("event was already received")

// Event is one event from a verified webhook request.
type Event struct {
	// ID is the sender's delivery id, such as the webhook-id header, unchanged.
	ID string `json:"id"`
	// IDPrefix is the source's id_prefix. See [Event.WorkflowID].
	IDPrefix string `json:"id_prefix,omitempty"`
	// Source is the name of the configured source that received the event.
	Source string `json:"source"`
	// Type is the sender's event type, made printable and cut to 200 bytes.
	// It is empty if the sender gave none.
	Type string `json:"type"`
	// Time is when the event happened, according to the sender. It is zero if
	// the sender gave no usable timestamp.
	Time time.Time `json:"time,omitzero"`
	// Resource is the key of the message, call or other thing that the event
	// is about. It is empty if there is none.
	Resource string `json:"resource,omitempty"`
	// ReceivedAt is when Perch verified the request.
	ReceivedAt time.Time `json:"received_at"`
	// Index is the event's place among those of one request, from 0.
	Index int `json:"index,omitempty"`
	// Broadcast says that the event is about a message which was sent to a whole audience.
	Broadcast bool `json:"broadcast,omitempty"`
	// Tenant is the value of the source's fair_by, cut to 200 bytes. It is empty if there is none.
	Tenant string `json:"tenant,omitempty"`

	// The next five fields are what Perch keeps of the request. They hold no credentials.
	// They are empty for an event that was received by a Perch that did not yet keep requests.

	// Method is the request's HTTP method. It is empty for POST.
	Method string `json:"method,omitempty"`
	// ContentType is the request's Content-Type header.
	ContentType string `json:"content_type,omitempty"`
	// Query is the request's query string, without the "?". See [Event.QueryValues].
	Query string `json:"query,omitempty"`
	// Headers holds the kept headers, by their names in lower case. The values of a
	// repeated header are joined with commas.
	Headers map[string]string `json:"headers,omitempty"`
	// Fingerprints identifies each of the source's secrets that verified the request.
	Fingerprints []string `json:"fingerprints,omitempty"`

	// Body holds the exact bytes that the sender sent. For an event from a batch,
	// it holds only that event's element.
	//
	// The event's JSON form leaves the body out, because JSON would either change
	// the bytes or make them unreadable.
	Body []byte `json:"-"`
}

// eventFields is Event without its methods, so that encoding it does not call
// [Event.MarshalJSON] again.
type eventFields Event

// eventJSON is the JSON form of an Event.
type eventJSON struct {
	eventFields
	// IDBytes holds the exact id if that is not valid UTF-8, because a JSON string
	// would replace the invalid bytes. It is nil for any other id.
	IDBytes []byte `json:"id_bytes,omitempty"`
}

// MarshalJSON encodes every field except Body.
func (e Event) MarshalJSON() ([]byte, error) {
	encoded := eventJSON{eventFields: eventFields(e)}
	if !utf8.ValidString(e.ID) {
		encoded.IDBytes = []byte(e.ID)
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON decodes the output of [Event.MarshalJSON]. It sets Body to nil.
func (e *Event) UnmarshalJSON(data []byte) error {
	var decoded eventJSON
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	*e = Event(decoded.eventFields)
	if decoded.IDBytes != nil {
		e.ID = string(decoded.IDBytes)
	}
	return nil
}
