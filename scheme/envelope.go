package scheme

import (
	"encoding/json"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// Describer is a [Scheme] that can read an event from a body alone, without
// verifying it. That serves offline tools such as "perch test".
type Describer interface {
	// Describe returns the event that Open would, except for its ID.
	Describe(body []byte) (event.Event, error)
}

// object is a JSON object, decoded one level deep. Unlike a struct it matches
// names exactly, and a field of an unexpected type spoils no other.
type object map[string]json.RawMessage

// parseObject returns nil for anything but an object.
func parseObject(data []byte) object {
	var o object
	if json.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}

// text returns a string field, and whether there is one.
func (o object) text(name string) (string, bool) {
	var s *string
	if json.Unmarshal(o[name], &s) != nil || s == nil {
		return "", false
	}
	return *s, true
}

// describeEnvelope reads the {type, timestamp} that Standard Webhooks recommends.
func describeEnvelope(envelope object, body []byte) event.Event {
	eventType, _ := envelope.text("type")
	timestamp, _ := envelope.text("timestamp")
	return event.Event{Type: text.Clean(eventType, text.MaxKey), Time: ParseTime(timestamp), Body: body}
}

// ParseTime reads an RFC 3339 time as UTC. Anything else, and any year outside
// 1970 to 9999, gives the zero time.
func ParseTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, s)
	if t = t.UTC(); err != nil || t.Year() < 1970 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}
