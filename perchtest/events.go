package perchtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/eventfile"
	"github.com/perch/perch/scheme"
)

// epoch is when each case begins.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

var errNoEvents = errors.New("there must be at least one event")

// receive makes of a case's event what the receiver would.
func (s *Suite) receive(written Event, number int, at time.Time) (event.Event, error) {
	source, err := s.config.Source(written.Source)
	if err != nil {
		return event.Event{}, err
	}
	body, err := written.body(at)
	if err != nil {
		return event.Event{}, err
	}
	ev, err := source.Describe(cmp.Or(written.ID, fmt.Sprint("msg_", number)), body)
	ev.ReceivedAt = at
	return ev, err
}

func (e Event) body(at time.Time) ([]byte, error) {
	composed := e.Type != "" || e.Data != nil || e.Time != ""
	switch {
	case e.Body != nil && e.File == "" && !composed:
		return e.Body, nil
	case e.File != "" && e.Body == nil && !composed:
		bodies, err := eventfile.Read(e.File)
		if err != nil || len(bodies) > 1 {
			return nil, cmp.Or(err, fmt.Errorf("%s holds %d events, and may hold only one", e.File, len(bodies)))
		}
		return bodies[0].Body, nil
	case e.Type == "" || e.Body != nil || e.File != "":
		return nil, errors.New("an event needs exactly one of type, body and file; data and time go with type")
	}
	if e.Time != "" {
		if at = scheme.ParseTime(e.Time); at.IsZero() {
			return nil, errors.New("the time must be like 2026-01-01T09:30:00Z")
		}
	}
	if e.Data == nil {
		return bird.Sample(e.Type, 1, at)
	}
	eventType, _ := json.Marshal(e.Type) // any string can be encoded
	return fmt.Appendf(nil, `{"type":%s,"timestamp":"%s","data":%s}`, eventType, at.Format(time.RFC3339Nano), e.Data), nil
}
