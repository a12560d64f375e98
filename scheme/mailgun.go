package scheme

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perch/perch/event"
)

// mailgunTolerance outlasts its retries, which may keep their first timestamp.
const mailgunTolerance = 12 * time.Hour

// Mailgun signs a time and a random token, and not the event. So each token is
// good only for the event that it first came with.
var mailgunKind = Kind{
	RetriesFor: 8 * time.Hour, ExampleType: "delivered",
	New: func(opts Options) (Scheme, error) {
		keys, err := newKeyring(opts.Secrets, asText)
		return mailgun{keys: keys}, err
	},
}

type mailgun struct {
	keys keyring[[]byte]
	emails
}

func (m mailgun) Open(r Request) (Delivery, error) {
	body := parseObject(r.Body)
	proof := parseObject(body["signature"])
	timestamp, token := proof.at("timestamp"), proof.at("token")
	if timestamp == "" || token == "" {
		return Delivery{}, unauthorized("missing_signature", "missing signature", "the body is not JSON with a signature's timestamp and token: the request is unsigned, or from a legacy webhook or a route")
	}
	fingerprint, err := m.keys.match(r, func(key, _ []byte) bool {
		want := sum(sha256.New, key, []byte(timestamp+token))
		return slices.ContainsFunc([]string{"signature", "parent-signature"}, func(name string) bool {
			signature, err := inHex.decode(proof.at(name))
			return err == nil && hmac.Equal(signature, want)
		})
	})
	if err == nil {
		err = checkTime(timestamp, r.Now, mailgunTolerance)
	}
	if err != nil {
		return Delivery{}, err
	}
	ev, err := m.Describe(r.Body)
	if err != nil {
		return Delivery{}, err
	}
	// The token is all of the signed text, or moving digits between its halves would make a new one.
	bound := &Token{Value: timestamp + token, For: digestID(canonical(body["event-data"]))}
	if ev.ID == "" {
		ev.ID = bound.For
	}
	return Delivery{Events: []event.Event{ev}, Fingerprint: fingerprint, Reply: &Reply{}, Token: bound}, nil
}

// canonical is the same for a retry whose members come in another order.
func canonical(document json.RawMessage) []byte {
	var value any                        // of any shape
	_ = json.Unmarshal(document, &value) // it is valid
	encoded, _ := json.Marshal(value)
	return encoded
}

// Describe implements [Describer].
func (mailgun) Describe(body []byte) (event.Event, error) {
	data := parseObject(parseObject(body)["event-data"])
	if data == nil {
		return event.Event{}, malformed(`the body has no "event-data"`)
	}
	ev := event.Event{
		Type: data.at("event"), Time: anyTime(data.at("timestamp")), Body: body,
		Resource: emailKey(strings.Trim(data.at("message", "headers", "message-id"), "<>"), data.at("recipient")),
	}
	if id := data.at("id"); id != "" { // unique only within a day
		ev.ID = ev.Time.Format(time.DateOnly) + "-" + id
	}
	return tidy(ev), nil
}

// Track implements [Tracker].
func (mailgun) Track(ev event.Event) Change {
	data, status := parseObject(parseObject(ev.Body)["event-data"]), ""
	switch {
	case slices.Contains([]string{"accepted", "rejected", "delivered", "complained"}, ev.Type):
		status = ev.Type
	case ev.Type != "failed":
	case data.at("severity") == "temporary":
		status = "deferred"
	case strings.HasPrefix(data.at("reason"), "suppress-"):
		status = "rejected"
	default:
		status = "bounced"
	}
	return emailChange(ev, status, data.at("recipient"), parseObject(data["user-variables"]))
}

// Sample implements [Imitator].
func (mailgun) Sample(ev event.Event) []byte {
	return fillSample(`{"event-data":{"id":"$id","event":"$type","timestamp":$seconds,"recipient":"customer@example.com",`+
		`"message":{"headers":{"message-id":"$resource@example.com"}},"user-variables":{}}}`, ev)
}

// Sign implements [Imitator]. It replaces any signature that the body has.
func (m mailgun) Sign(ev event.Event, now time.Time) (Request, error) {
	if _, err := m.Describe(ev.Body); err != nil {
		return Request{}, err
	}
	timestamp, token := strconv.FormatInt(now.Unix(), 10), rand.Text()
	return requestOf(fmt.Appendf(nil, `{"signature":{"timestamp":%q,"token":%q,"signature":"%x"},"event-data":%s}`,
		timestamp, token, sum(sha256.New, m.keys[0].key, []byte(timestamp+token)), parseObject(ev.Body)["event-data"]), now), nil
}
