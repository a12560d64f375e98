// Package event defines a verified webhook delivery and its workflow id.
package event

import (
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"
)

// ErrDuplicate reports that an event's workflow has been started before.
var ErrDuplicate = errors.New("event was already received")

// Event is one verified delivery.
type Event struct {
	// ID is the sender's delivery id, such as the webhook-id header, unchanged.
	ID string `json:"id"`
	// IDPrefix is the source's id_prefix. See [Event.WorkflowID].
	IDPrefix string `json:"id_prefix,omitempty"`
	// Source names the configured source that received the event.
	Source string `json:"source"`
	// Type is the sender's event type, made printable and cut to 200 bytes.
	// It is empty if the body names none.
	Type string `json:"type"`
	// Time is when the thing happened, by the sender's account. It is zero if
	// the body has no usable timestamp.
	Time time.Time `json:"time,omitzero"`
	// Resource is the key of the message, call or other thing that the event
	// is about. It is empty if there is none.
	Resource string `json:"resource,omitempty"`
	// ReceivedAt is when Perch verified the delivery.
	ReceivedAt time.Time `json:"received_at"`
	// Body is the sender's exact bytes: of the event's own element, in a batch.
	// JSON encoding leaves it out, because
	// any JSON form of it would be either inexact or unreadable.
	Body []byte `json:"-"`
}

// fields is Event without its methods.
type fields Event

// encoded keeps an id exact when JSON would replace its invalid UTF-8.
type encoded struct {
	fields
	IDBytes []byte `json:"id_bytes,omitempty"`
}

// MarshalJSON encodes everything but the body.
func (e Event) MarshalJSON() ([]byte, error) {
	enc := encoded{fields: fields(e)}
	if !utf8.ValidString(e.ID) {
		enc.IDBytes = []byte(e.ID)
	}
	return json.Marshal(enc)
}

// UnmarshalJSON reverses [Event.MarshalJSON].
func (e *Event) UnmarshalJSON(data []byte) error {
	var enc encoded
	if err := json.Unmarshal(data, &enc); err != nil {
		return err
	}
	*e = Event(enc.fields)
	if enc.IDBytes != nil {
		e.ID = string(enc.IDBytes)
	}
	return nil
}
