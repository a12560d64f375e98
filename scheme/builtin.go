package scheme

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/perch/perch/event"
)

// sender is the scheme that a [preset] builds. It is also a [Describer], an [Imitator] and a [WithTraits].
type sender struct {
	format
	auth authenticator
}

// builtIn is implemented by the schemes that embed a [sender]. They can use more of a
// request than the exported interfaces pass.
type builtIn interface {
	read(r Request) (events []event.Event, isBatch bool, err error)
	signFor(ev event.Event, url string, now time.Time) (Request, error)
}

// Traits implements [WithTraits].
func (s *sender) Traits() Traits { return s.format.Traits }

// Open implements [Scheme]. A verified body that is not what the sender usually sends
// becomes an event too, with whatever could be read from it.
func (s *sender) Open(r Request) (Delivery, error) {
	if reply := replyOf(s.unsignedHandshake, r); reply != nil {
		return Delivery{Reply: reply}, nil
	}
	verified, err := s.auth.verify(r)
	if err != nil {
		return Delivery{}, err
	}
	delivery := Delivery{Fingerprint: cmp.Or(verified.fingerprints...), Token: verified.token}
	delivery.Reply = cmp.Or(verified.handshake, replyOf(s.handshake, r))
	if delivery.Reply != nil {
		return delivery, nil
	}

	events, isBatch, err := s.read(r)
	if err != nil {
		return Delivery{}, err
	}
	for i := range events {
		ev := &events[i]
		ev.Fingerprints = verified.fingerprints
		if !isBatch {
			ev.ID = cmp.Or(ev.ID, verified.id)
		}
		if ev.ID == "" {
			ev.ID = s.digest(r, ev.Body)
		}
	}
	separateIDs(events)
	delivery.Events = events
	delivery.Reply = cmp.Or(replyOf(s.chooseReply, r), s.reply)
	return delivery, nil
}

// replyOf calls one of a format's optional functions.
func replyOf(choose func(Request) *Reply, r Request) *Reply {
	if choose == nil {
		return nil
	}
	return choose(r)
}

// digest returns the id of an event whose sender gave it none.
func (s *sender) digest(r Request, body []byte) string {
	var outsideBody []string
	if s.digestsType {
		outsideBody = s.eventType.outsideBody().get(message{header: r.Header, query: r.Query})
	}
	if s.digestsQuery {
		// A parameter that is not kept may still be all that tells two events apart.
		isOwnCredential := func(name string) bool { return slices.Contains(s.CredentialParams, name) }
		outsideBody = append(outsideBody, dropParams(r.Query, isOwnCredential))
	}
	return refineDigest(digestID(body), outsideBody...)
}

// read returns the events in a request, without verifying it. An event's ID may be empty.
func (s *sender) read(r Request) (events []event.Event, isBatch bool, err error) {
	if r.Method == http.MethodGet {
		// The values that a POST has in its form, a GET has in its query.
		r.Body = []byte(keptQuery(r.Query, s.format.Traits, nil))
	}
	bodies, isBatch, err := s.batch.bodies(r.Body)
	for _, body := range bodies {
		ev := s.readEvent(r, body)
		if isBatch || r.Method == http.MethodGet {
			ev.ContentType = event.ContentType(body)
		}
		events = append(events, ev)
	}
	return events, isBatch, err
}

func (s *sender) readEvent(r Request, body []byte) event.Event {
	m := newMessage(r, body)
	ev := s.readValues(m, body)
	if s.subject != nil {
		ev.Resource = s.subject(ev.Type, m.fields).resourceKey(ev.Body)
	}
	return ev
}

// readValues returns an event with its id, type and time.
func (s *sender) readValues(m message, body []byte) event.Event {
	ev := event.Event{
		ID:   joinID(s.id.get(m)...),
		Type: joinType(s.eventType.get(m)...),
		Time: parseAnyTime(cmp.Or(s.eventTime.get(m)...)),
		Body: body,
	}
	if s.adjust != nil {
		s.adjust(&ev, m)
	}
	ev.Type = cleanType(ev.Type)
	return ev
}

// readType returns the type that [sender.readValues] gives, with less work.
func (s *sender) readType(m message, body []byte) string {
	if s.adjust != nil {
		return s.readValues(m, body).Type
	}
	return cleanType(joinType(s.eventType.get(m)...))
}

// Describe implements [Describer]. For a sender of batches, the body is that of one event.
func (s *sender) Describe(body []byte) (event.Event, error) { return s.readEvent(Request{}, body), nil }

// Sample implements [Imitator].
func (s *sender) Sample(ev event.Event) []byte { return findSample(s.samples, ev.Type).fill(ev) }

// Sign implements [Imitator].
func (s *sender) Sign(ev event.Event, now time.Time) (Request, error) { return s.signFor(ev, "", now) }

// signFor is like Sign, for a request that goes to the given URL and not to the source.
func (s *sender) signFor(ev event.Event, url string, now time.Time) (Request, error) {
	r := newRequest(ev, now)
	s.batch.wrapIfSingle(&r)
	if !wasReceived(ev) {
		if s.complete != nil {
			s.complete(&r, ev)
		}
		s.id.fill(&r, splitID(ev.ID, len(s.id)))
		s.eventType.fill(&r, splitType(ev.Type, len(s.eventType)))
	}
	// The signature comes last, because it may cover the other headers.
	err := s.auth.sign(&r, signing{id: ev.ID, fingerprints: ev.Fingerprints, url: url})
	return r, err
}
