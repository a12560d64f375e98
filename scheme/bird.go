package scheme

import (
	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// Bird returns the scheme of Bird's webhooks. It signs as [Standard] does, and
// its body is a JSON object with a string "type"; a test event has nothing else.
// The scheme is a [Tracker].
func Bird(secrets ...string) (Scheme, error) {
	s, err := newStandard(secrets)
	if err != nil {
		return nil, err
	}
	return bird{s}, nil
}

type bird struct{ standard *standard }

func (b bird) Open(r Request) (Delivery, error) {
	return b.standard.open(r, b.Describe)
}

// Describe implements [Describer].
func (bird) Describe(body []byte) (event.Event, error) {
	envelope := parseObject(body)
	if _, typed := envelope.text("type"); !typed {
		return event.Event{}, malformed(`the body is not a JSON object with a string "type"`)
	}
	ev := describeEnvelope(envelope, body)
	if family, ok := birdFamilyOf(ev.Type); ok {
		ev.Resource = text.Key(family.key(parseObject(envelope["data"])))
	}
	return ev, nil
}
