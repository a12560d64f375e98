package scheme

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/perch/perch/event"
)

// tolerance is how far a signature's timestamp may be from our clock, either way.
const tolerance = 5 * time.Minute

// Standard returns the scheme of the Standard Webhooks specification. It takes
// any JSON body, under either webhook-* or svix-* headers.
func Standard(secrets ...string) (Scheme, error) {
	return newStandard(secrets)
}

type standard struct {
	keys []*Signer
}

func newStandard(secrets []string) (*standard, error) {
	if len(secrets) == 0 {
		return nil, errors.New("there is no secret to verify with")
	}
	s := &standard{}
	for i, secret := range secrets {
		key, err := NewSigner(secret)
		if err != nil && len(secrets) > 1 {
			err = fmt.Errorf("secret %d of %d: %w", i+1, len(secrets), err)
		}
		if err != nil {
			return nil, err
		}
		s.keys = append(s.keys, key)
	}
	return s, nil
}

func (s *standard) Open(r Request) (Delivery, error) {
	return s.open(r, s.Describe)
}

// Describe implements [Describer].
func (*standard) Describe(body []byte) (event.Event, error) {
	if !json.Valid(body) {
		return event.Event{}, malformed("the body is not JSON")
	}
	return describeEnvelope(parseObject(body), body), nil
}

func (s *standard) open(r Request, describe func([]byte) (event.Event, error)) (Delivery, error) {
	header, err := signatureHeaders(r.Header)
	if err != nil {
		return Delivery{}, err
	}
	key, err := s.verify(r, header)
	if err != nil {
		return Delivery{}, err
	}
	ev, err := describe(r.Body)
	if err != nil {
		return Delivery{}, err
	}
	ev.ID = header.Get(standardwebhooks.HeaderWebhookID)
	return Delivery{Events: []event.Event{ev}, Fingerprint: key.fingerprint}, nil
}

// verify checks the signature before its age, so that the log blames a clock
// only for requests that really are the sender's.
func (s *standard) verify(r Request, header http.Header) (*Signer, error) {
	timestamp, err := strconv.ParseInt(header.Get(standardwebhooks.HeaderWebhookTimestamp), 10, 64)
	if err != nil {
		return nil, unauthorized("bad_timestamp", "invalid timestamp", "the timestamp header is not a whole number of seconds")
	}
	var tried []string
	for _, key := range s.keys {
		if key.webhook.VerifyIgnoringTimestamp(r.Body, header) == nil {
			return key, checkAge(timestamp, r.Now)
		}
		tried = append(tried, key.fingerprint)
	}
	return nil, unauthorized("bad_signature", "invalid signature",
		"no secret matches (tried "+strings.Join(tried, ", ")+"): the sender has another secret, or a proxy changed the body")
}

func checkAge(timestamp int64, now time.Time) error {
	const century = 100 * 365 * 24 * 3600
	skew := time.Unix(min(max(timestamp, -century), now.Unix()+century), 0).Sub(now).Round(time.Second)
	var cause string
	switch {
	case skew.Abs() <= tolerance:
		return nil
	case time.UnixMilli(timestamp).Sub(now).Abs() <= tolerance:
		cause = "the timestamp is in milliseconds; it must be in seconds"
	case skew < 0:
		cause = fmt.Sprintf("the timestamp is %v behind our clock: the request is old, or a clock is wrong", -skew)
	default:
		cause = fmt.Sprintf("the timestamp is %v ahead of our clock: a clock is wrong", skew)
	}
	return unauthorized("clock_skew", "timestamp is more than 5 minutes off", cause)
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
	message := "missing " + strings.Join(fewestMissing, ", ")
	return nil, unauthorized("missing_header", message, message+": the request is unsigned, or a proxy dropped headers")
}
