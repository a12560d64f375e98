package scheme

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/perch/perch/event"
)

// Imitator is a [Scheme] that can play its sender. That serves "perch send" and "perch test".
type Imitator interface {
	// Sample makes up a body with the event's ID, Type and Time. Samples with
	// the same Resource are about the same message.
	Sample(event.Event) []byte
	// Sign makes the request that would bring the event's Body, with the first
	// secret. It adds the ID and Type if they travel outside the body.
	Sign(ev event.Event, now time.Time) (Request, error)
}

func requestOf(body []byte, now time.Time) Request {
	return Request{Header: http.Header{"Content-Type": {event.ContentType(body)}}, Body: body, Now: now}
}

// fillSample puts an event's particulars into a body of JSON.
func fillSample(sample string, ev event.Event) []byte {
	inner := func(s string) string {
		quoted, _ := json.Marshal(s) // any string can be encoded
		return string(quoted[1 : len(quoted)-1])
	}
	_, action, _ := strings.Cut(ev.Type, ".")
	return []byte(strings.NewReplacer(
		"$id", inner(ev.ID), "$type", inner(ev.Type), "$action", inner(action), "$resource", inner(ev.Resource),
		"$time", ev.Time.UTC().Format(time.RFC3339Nano), "$seconds", strconv.FormatInt(ev.Time.Unix(), 10), "$milliseconds", strconv.FormatInt(ev.Time.UnixMilli(), 10),
	).Replace(sample))
}
