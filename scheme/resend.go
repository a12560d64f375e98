package scheme

import (
	"encoding/json"
	"strings"

	"github.com/perch/perch/event"
)

var resendPreset = preset{
	family: "svix-", kind: "body:type", time: "body:created_at", reply: &Reply{},
	sample: `{"type":"$type","created_at":"$time","data":{"email_id":"$resource","from":"shop@example.com","to":["customer@example.com"],"subject":"Your order"}}`,
	refine: func(ev *event.Event, body object) {
		if strings.HasPrefix(ev.Type, "email.") {
			ev.Resource = emailKey(body.at("data", "email_id"), resendRecipient(body))
		}
	},
}

var resendKind = resendPreset.as(Kind{RetriesFor: svixRetries, ExampleType: "email.delivered", New: func(opts Options) (Scheme, error) {
	s, err := resendPreset.with(opts.Secrets)
	return resend{standard: s}, err
}})

type resend struct {
	*standard
	emails
}

var resendStatuses = map[string]string{
	"email.scheduled": "scheduled", "email.sent": "accepted", "email.delivery_delayed": "deferred", "email.delivered": "delivered",
	"email.bounced": "bounced", "email.failed": "rejected", "email.suppressed": "rejected", "email.complained": "complained",
}

// Track implements [Tracker].
func (resend) Track(ev event.Event) Change {
	body := parseObject(ev.Body)
	return emailChange(ev, resendStatuses[ev.Type], resendRecipient(body), parseObject(parseObject(body["data"])["tags"]))
}

// resendRecipient is empty for an event that names several, which is about the whole email.
func resendRecipient(body object) string {
	var to []string
	if json.Unmarshal(parseObject(body["data"])["to"], &to) != nil || len(to) != 1 {
		return ""
	}
	return to[0]
}
