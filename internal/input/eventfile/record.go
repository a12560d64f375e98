package eventfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/perch/perch/event"
)

// recordFormat is the version of [Record] that this Perch writes, and the newest that it reads.
// Format 1 lacks the method, content type, query and headers.
const recordFormat = 2

// Record is one exported event. An export has one record on each line.
type Record struct {
	// Format is the version of the record. Its presence also tells a record from a webhook body.
	Format int `json:"perch_export"`
	// ID is the sender's delivery id, without the source's prefix.
	ID         string    `json:"id"`
	Source     string    `json:"source"`
	Type       string    `json:"type"`
	ReceivedAt time.Time `json:"received_at"`
	// Method, ContentType, Query and Headers are what Perch kept of the request.
	Method      string            `json:"method,omitempty"`
	ContentType string            `json:"content_type,omitempty"`
	Query       string            `json:"query,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	// Body holds the sender's exact bytes if they are valid UTF-8.
	Body string `json:"body,omitempty"`
	// BodyBase64 holds the sender's exact bytes if they are not valid UTF-8.
	BodyBase64 []byte `json:"body_base64,omitempty"`
}

// RecordOf returns the record that exports an event.
func RecordOf(ev event.Event) Record {
	r := Record{
		Format:      recordFormat,
		ID:          ev.ID,
		Source:      ev.Source,
		Type:        ev.Type,
		ReceivedAt:  ev.ReceivedAt,
		Method:      ev.Method,
		ContentType: ev.ContentType,
		Query:       ev.Query,
		Headers:     ev.Headers,
	}
	if utf8.Valid(ev.Body) {
		r.Body = string(ev.Body)
	} else {
		r.BodyBase64 = ev.Body
	}
	return r
}

// splitRecords returns the elements of an array of records, such as "jq --slurp" makes of an export.
// It leaves any other value whole, because some senders post arrays.
func splitRecords(value json.RawMessage) []json.RawMessage {
	var elements []json.RawMessage
	if json.Unmarshal(value, &elements) == nil && slices.ContainsFunc(elements, isRecord) {
		return elements
	}
	return []json.RawMessage{value}
}

// toEvent converts one JSON value from a file to an event. A value that is not a [Record]
// becomes the body of the event.
func toEvent(value []byte) (event.Event, error) {
	if !isRecord(value) {
		return event.Event{Body: value}, nil
	}
	var r Record
	decodeErr := json.Unmarshal(value, &r)
	// Check the format first, because a wrong one is the likely cause of any decoding error.
	if r.Format < 1 {
		return event.Event{}, fmt.Errorf("its perch_export should be %d", recordFormat)
	}
	if r.Format > recordFormat {
		return event.Event{}, fmt.Errorf("it has format %d, from a newer Perch; this one knows %d", r.Format, recordFormat)
	}
	if decodeErr != nil {
		return event.Event{}, decodeErr
	}
	return event.Event{
		ID:          r.ID,
		Source:      r.Source,
		Type:        r.Type,
		Method:      r.Method,
		ContentType: r.ContentType,
		Query:       r.Query,
		Headers:     r.Headers,
		Body:        append([]byte(r.Body), r.BodyBase64...), // An export sets only one of the two.
	}, nil
}

// isRecord reports whether a JSON value is an object with the key "perch_export".
func isRecord(value json.RawMessage) bool {
	var probe struct {
		Format json.RawMessage `json:"perch_export"`
	}
	_ = json.Unmarshal(value, &probe) // This fails for a body that is not an object, which is allowed.
	return probe.Format != nil
}
