package scheme

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/perch/perch/event"
)

var standardKind = preset{
	kind: "body:type", time: "body:timestamp", sample: `{"type":"$type","timestamp":"$time","data":{"id":"$resource"}}`,
}.as(Kind{ExampleType: "order.paid"})

// Standard returns the scheme of the Standard Webhooks specification. It takes any
// JSON body, under either webhook-* or svix-* headers, and answers a webhook-challenge.
// A secret may also be an Ed25519 key: "whpk_" and the public key, in base64.
func Standard(secrets ...string) (Scheme, error) { return standardKind.New(Options{Secrets: secrets}) }

// preset is what sets one Standard Webhooks sender apart from another.
type preset struct {
	kind, time place
	// refine, unless nil, has the last word on an event's type, time and resource.
	refine func(ev *event.Event, body object)
	// keys, unless nil, reads secrets in place of [parseKeys].
	keys   func(secret string) ([]standardKey, error)
	family string // of the headers that it sends, if not "webhook-"
	reply  *Reply
	sample string
}

func (p preset) as(kind Kind) Kind {
	kind.Standard, kind.NewSecret = true, NewSecret
	if kind.New == nil {
		kind.New = func(opts Options) (Scheme, error) { return p.with(opts.Secrets) }
	}
	return kind
}

func (p preset) with(secrets []string) (*standard, error) {
	if p.keys == nil {
		p.keys = parseKeys
	}
	keys, err := newKeyring(secrets, p.keys)
	return &standard{p, keys}, err
}

type standard struct {
	preset
	keyring keyring[[]standardKey]
}

func (s *standard) Open(r Request) (Delivery, error) {
	// The answer is made with a key derived for this alone, so it signs no delivery.
	if challenge := r.Header.Get(standardwebhooks.HeaderWebhookChallenge); challenge != "" {
		if key, shared := s.keyring[0].key[0].(sharedKey); shared {
			reply := &Reply{Header: http.Header{}}
			reply.Header.Set(standardwebhooks.HeaderWebhookChallengeResponse, key.EndpointVerificationResponse(challenge))
			return Delivery{Reply: reply}, nil
		}
	}
	return s.open(r, s.Describe)
}

func (s *standard) open(r Request, describe func([]byte) (event.Event, error)) (Delivery, error) {
	header, err := signatureHeaders(r.Header)
	if err != nil {
		return Delivery{}, err
	}
	timestamp, err := strconv.ParseInt(header.Get(standardwebhooks.HeaderWebhookTimestamp), 10, 64)
	if err != nil {
		return Delivery{}, errBadTimestamp
	}
	fingerprint, err := s.keyring.match(r, func(keys []standardKey, body []byte) bool {
		return slices.ContainsFunc(keys, func(key standardKey) bool { return key.fits(header, body) })
	})
	if err == nil {
		err = checkAge(timestamp, r.Now, tolerance)
	}
	if err != nil {
		return Delivery{}, err
	}
	ev, err := describe(r.Body)
	if err != nil {
		return Delivery{}, err
	}
	ev.ID = header.Get(standardwebhooks.HeaderWebhookID)
	return Delivery{Events: []event.Event{ev}, Fingerprint: fingerprint, Reply: s.reply}, nil
}

// Describe implements [Describer].
func (s *standard) Describe(body []byte) (event.Event, error) {
	fields := parseObject(body)
	if fields == nil && !json.Valid(body) {
		return event.Event{}, malformed("the body is not JSON")
	}
	ev := event.Event{Type: s.kind.get(nil, fields), Time: anyTime(s.time.get(nil, fields)), Body: body}
	if s.refine != nil {
		s.refine(&ev, fields)
	}
	return tidy(ev), nil
}

// Sample implements [Imitator].
func (s *standard) Sample(ev event.Event) []byte { return fillSample(s.sample, ev) }

// Sign implements [Imitator].
func (s *standard) Sign(ev event.Event, now time.Time) (Request, error) {
	r, family := requestOf(ev.Body, now), cmp.Or(s.family, "webhook-")
	signature, err := s.keyring[0].key[0].Sign(ev.ID, now, ev.Body)
	r.Header.Set(family+"id", ev.ID)
	r.Header.Set(family+"timestamp", strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(family+"signature", signature)
	return r, err
}

// signatureHeaders returns one complete family of headers under the names that
// the library reads. It never mixes the two families.
func signatureHeaders(from http.Header) (http.Header, error) {
	var fewestMissing []string
	for _, family := range []string{"webhook-", "svix-"} {
		header := http.Header{}
		var missing []string
		for _, part := range []string{"id", "timestamp", "signature"} {
			value := from.Get(family + part)
			if value == "" {
				missing = append(missing, family+part)
			}
			header.Set("webhook-"+part, value)
		}
		if missing == nil {
			return header, nil
		}
		if fewestMissing == nil || len(missing) < len(fewestMissing) {
			fewestMissing = missing
		}
	}
	return nil, missingHeader(fewestMissing...)
}
