package scheme

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // Twilio's choice, and sound in an HMAC
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// Twilio signs its own idea of our URL, and then a form's fields or a digest of the JSON.
var twilioKind = Kind{RetriesFor: NoRetries, ExampleType: "message.delivered", New: newTwilio}

type twilio struct {
	keys keyring[[]byte]
	// urls are the public one, without its query, with a port and without.
	urls  []string
	query string
}

func newTwilio(opts Options) (Scheme, error) {
	u, err := url.Parse(opts.PublicURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the source needs `public_url`: the URL that Twilio was given, which is part of what it signs")
	}
	t := &twilio{query: u.RawQuery}
	other := net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if u.Port() != "" {
		other = strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	for _, host := range []string{u.Host, other} {
		t.urls = append(t.urls, u.Scheme+"://"+host+u.EscapedPath())
	}
	t.keys, err = newKeyring(opts.Secrets, asText)
	return t, err
}

// twiML says "do nothing". Inbound messages and calls need it; status callbacks ignore it.
var twiML = &Reply{Header: http.Header{"Content-Type": {"text/xml"}}, Body: []byte("<Response/>")}

func (t *twilio) Open(r Request) (Delivery, error) {
	written := r.Header.Get("X-Twilio-Signature")
	if written == "" {
		return Delivery{}, missingHeader("X-Twilio-Signature")
	}
	signature, _ := inBase64.decode(written) // or it matches nothing
	signed, covered := twilioSigns(cmp.Or(r.Query, t.query), r.Body)
	fingerprint, err := t.keys.match(r, func(key, _ []byte) bool {
		return covered && slices.ContainsFunc(t.urls, func(u string) bool { return hmac.Equal(signature, sum(sha1.New, key, []byte(u), signed)) })
	})
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		refusal.Cause += ", or public_url is not exactly what Twilio was given"
		return Delivery{}, refusal
	}
	ev, err := t.Describe(r.Body)
	if err != nil {
		return Delivery{}, err
	}
	// Twilio has no signed id. With this one, whatever fits one signature is one event.
	ev.ID = digestID(signed)
	return Delivery{Events: []event.Event{ev}, Fingerprint: fingerprint, Reply: twiML}, nil
}

// twilioSigns gives what follows the URL's path in the signed text, and whether that covers the body.
func twilioSigns(query string, body []byte) (signed []byte, covered bool) {
	if query != "" {
		signed = []byte("?" + query)
	}
	if values, _ := url.ParseQuery(query); values.Has("bodySHA256") {
		return signed, values.Get("bodySHA256") == fmt.Sprintf("%x", sha256.Sum256(body))
	}
	form, err := url.ParseQuery(string(body))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range slices.Compact(slices.Sorted(slices.Values(form[name]))) {
			signed = append(append(signed, name...), value...)
		}
	}
	return signed, err == nil
}

// Describe implements [Describer]. The type is "message." or "call." and the status.
func (*twilio) Describe(body []byte) (event.Event, error) {
	fields := parseObject(event.JSON(body))
	if fields == nil {
		return event.Event{}, malformed("the body is neither a JSON object nor a form")
	}
	ev := event.Event{Type: fields.at("EventType"), Body: body}
	if status := cmp.Or(fields.at("MessageStatus"), fields.at("SmsStatus")); status != "" {
		ev.Type, ev.Resource = "message."+status, text.Key(cmp.Or(fields.at("MessageSid"), fields.at("SmsSid")))
	} else if status := fields.at("CallStatus"); status != "" {
		ev.Type = "call." + status
	}
	return tidy(ev), nil
}

var twilioStatuses = map[string]string{
	"accepted": "accepted", "scheduled": "accepted", "queued": "accepted", "sending": "accepted", "sent": "sent",
	"delivered": "delivered", "read": "delivered", "undelivered": "undelivered", "failed": "failed", "canceled": "rejected", "received": "received",
}

// Track implements [Tracker].
func (*twilio) Track(ev event.Event) Change {
	status, party := twilioStatuses[strings.TrimPrefix(ev.Type, "message.")], "To"
	if status == "received" {
		party = "From"
	}
	return Change{Status: status, Lifecycle: smsLifecycle, Lookups: lookups(nil, parseObject(event.JSON(ev.Body)).at(party))}
}

// Summarize implements [Tracker]. A text has no parts.
func (*twilio) Summarize(own string, _ map[string]int) string { return own }

// Sample implements [Imitator].
func (*twilio) Sample(ev event.Event) []byte {
	form := url.Values{"From": {"+12025550100"}, "To": {"+12025550123"}}
	if status, isCall := strings.CutPrefix(ev.Type, "call."); isCall {
		form["CallSid"], form["CallStatus"] = []string{"CA" + ev.Resource}, []string{status}
	} else {
		form["MessageSid"], form["MessageStatus"] = []string{"SM" + ev.Resource}, []string{strings.TrimPrefix(ev.Type, "message.")}
	}
	return []byte(form.Encode())
}

// Sign implements [Imitator].
func (t *twilio) Sign(ev event.Event, now time.Time) (Request, error) {
	r := requestOf(ev.Body, now)
	if r.Query = t.query; parseObject(ev.Body) != nil {
		r.Query = strings.TrimPrefix(fmt.Sprintf("%s&bodySHA256=%x", t.query, sha256.Sum256(ev.Body)), "&")
	}
	signed, _ := twilioSigns(r.Query, ev.Body)
	r.Header.Set("X-Twilio-Signature", inBase64.encode(sum(sha1.New, t.keys[0].key, []byte(t.urls[0]), signed)))
	return r, nil
}
