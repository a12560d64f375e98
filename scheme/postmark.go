package scheme

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/event"
)

const postmarkTrace = "X-PM-Webhook-Trace-Id"

// Postmark signs nothing. It sends a password of our choosing, by Basic authentication
// or in a header. Its events are retried for about an hour, and inbound mail for ten.
var postmarkKind = Kind{
	ChosenSecrets: true, MaxBody: 25 << 20, RetriesFor: 51 * time.Minute, RepeatsFor: 11 * time.Hour, ExampleType: "Delivery",
	New: func(opts Options) (Scheme, error) {
		keys, err := newKeyring(opts.Secrets, asText)
		return postmark{keys: keys, header: opts.Header}, err
	},
}

type postmark struct {
	keys   keyring[[]byte]
	header string
	emails
}

func (p postmark) Open(r Request) (Delivery, error) {
	given := []string{r.Header.Get(p.header)}
	if user, password, _ := (&http.Request{Header: r.Header}).BasicAuth(); p.header == "" {
		given = []string{password, user + ":" + password} // the secret may name the user
	}
	if given[0] == "" {
		return Delivery{}, missingHeader(cmp.Or(p.header, "Authorization"))
	}
	fingerprint, err := p.keys.match(r, func(key, _ []byte) bool {
		return slices.ContainsFunc(given, func(secret string) bool {
			have, want := sha256.Sum256([]byte(secret)), sha256.Sum256(key)
			return subtle.ConstantTimeCompare(have[:], want[:]) == 1
		})
	})
	if err != nil {
		return Delivery{}, err
	}
	ev, err := p.Describe(r.Body)
	if err != nil {
		return Delivery{}, err
	}
	ev.ID = cmp.Or(ev.ID, r.Header.Get(postmarkTrace))
	return Delivery{Events: []event.Event{withID(ev)}, Fingerprint: fingerprint, Reply: &Reply{}}, nil
}

// Describe implements [Describer]. Inbound mail, which has no RecordType, is "Inbound".
func (postmark) Describe(body []byte) (event.Event, error) {
	fields := parseObject(body)
	if fields == nil {
		return event.Event{}, malformed("the body is not a JSON object")
	}
	ev := event.Event{Type: cmp.Or(fields.at("RecordType"), "Inbound"), Body: body}
	ev.Time = anyTime(cmp.Or(fields.at("DeliveredAt"), fields.at("BouncedAt"), fields.at("ReceivedAt"), fields.at("ChangedAt")))
	if ev.Type == "Inbound" {
		ev.ID = fields.at("MessageID")
	} else {
		ev.Resource = emailKey(fields.at("MessageID"), postmarkRecipient(fields))
	}
	return tidy(ev), nil
}

func postmarkRecipient(fields object) string {
	return cmp.Or(fields.at("Recipient"), fields.at("Email"))
}

// postmarkBounces gives the status of those types of bounce that are not "bounced".
var postmarkBounces = map[string]string{
	"Transient": "deferred", "SpamComplaint": "complained", "SMTPApiError": "rejected",
	"AutoResponder": "", "Subscribe": "", "Unsubscribe": "", "AddressChange": "", "ChallengeVerification": "", "OpenRelayTest": "",
}

// Track implements [Tracker].
func (postmark) Track(ev event.Event) Change {
	fields := parseObject(ev.Body)
	status := map[string]string{"Delivery": "delivered", "Bounce": "bounced", "SpamComplaint": "complained"}[ev.Type]
	if other, ok := postmarkBounces[fields.at("Type")]; ok && ev.Type == "Bounce" {
		status = other
	}
	return emailChange(ev, status, postmarkRecipient(fields), parseObject(fields["Metadata"]))
}

// Sample implements [Imitator].
func (postmark) Sample(ev event.Event) []byte {
	particulars := map[string]string{
		"Delivery":      `"Recipient":"customer@example.com","DeliveredAt":"$time"`,
		"Bounce":        `"Email":"customer@example.com","Type":"HardBounce","BouncedAt":"$time"`,
		"SpamComplaint": `"Email":"customer@example.com","Type":"SpamComplaint","BouncedAt":"$time"`,
	}[ev.Type]
	return fillSample(`{"RecordType":"$type","MessageID":"$resource",`+cmp.Or(particulars, `"Recipient":"customer@example.com","ReceivedAt":"$time"`)+`,"Metadata":{}}`, ev)
}

// Sign implements [Imitator].
func (p postmark) Sign(ev event.Event, now time.Time) (Request, error) {
	r, secret := requestOf(ev.Body, now), string(p.keys[0].key)
	r.Header.Set(postmarkTrace, ev.ID)
	if p.header != "" {
		r.Header.Set(p.header, secret)
	} else if user, password, named := strings.Cut(secret, ":"); named {
		(&http.Request{Header: r.Header}).SetBasicAuth(user, password)
	} else {
		(&http.Request{Header: r.Header}).SetBasicAuth("perch", secret)
	}
	return r, nil
}
