package scheme

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// Describer is a [Scheme] that can read an event from a body alone, without
// verifying it. That serves offline tools such as "perch test".
type Describer interface {
	// Describe returns the event that Open would, except for what comes in headers.
	Describe(body []byte) (event.Event, error)
}

// object is a JSON object, decoded one level deep. Unlike a struct it matches
// names exactly, and a field of an unexpected type spoils no other.
type object map[string]json.RawMessage

// parseObject returns nil for anything but an object.
func parseObject(data []byte) object {
	var o object
	if len(data) == 0 || json.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}

// text returns a string field, and whether there is one.
func (o object) text(name string) (string, bool) {
	var s *string
	if len(o[name]) == 0 || json.Unmarshal(o[name], &s) != nil || s == nil {
		return "", false
	}
	return *s, true
}

// at gives the string or number at a path of members, or "".
func (o object) at(path ...string) string {
	if len(path) == 0 {
		return ""
	} else if len(path) > 1 {
		return parseObject(o[path[0]]).at(path[1:]...)
	}
	if raw := o[path[0]]; len(raw) > 0 && raw[0] >= '0' && raw[0] <= '9' {
		return string(raw)
	}
	value, _ := o.text(path[0])
	return value
}

// tidy makes a sender's type fit for search attributes and terminals.
func tidy(ev event.Event) event.Event {
	ev.Type = text.Clean(ev.Type, text.MaxKey)
	return ev
}

// withID gives an event that came without an id one that is the same when it comes again.
func withID(ev event.Event) event.Event {
	if ev.ID == "" {
		ev.ID = digestID(ev.Body)
	}
	return ev
}

func digestID(content []byte) string {
	digest := sha256.Sum256(content)
	return "sha256-" + hex.EncodeToString(digest[:16])
}

// anyTime is [ParseTime] that also reads Unix seconds, with any fraction, and milliseconds.
func anyTime(s string) time.Time {
	const year5138 = 1e11 // in seconds; in milliseconds it is 1973
	switch number, err := strconv.ParseFloat(s, 64); {
	case err == nil && number > 0 && number < year5138:
		return time.UnixMicro(int64(math.Round(number * 1e6))).UTC()
	case err == nil && number >= year5138 && number < 1000*year5138:
		return time.UnixMilli(int64(number)).UTC()
	}
	return ParseTime(s)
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
