package scheme_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// providerBodies each take what sets one event apart from the rest.
var providerBodies = map[string]string{
	"resend":   `{"type":"email.%s","data":{"email_id":"m1","to":["Ana@example.com"]}}`,
	"sendgrid": `{"event":"%s","sg_message_id":"m1.filter.0","email":"ana@example.com"}`,
	"mailgun":  `{"event-data":{"event":"%s","recipient":"ana@example.com","message":{"headers":{"message-id":"m1"}}}}`,
	"postmark": `{"RecordType":"%s","MessageID":"m1","Email":"ana@example.com"}`,
	"twilio":   `MessageSid=m1&To=%%2B12025550123&MessageStatus=%s`,
}

func TestProvidersHaveBirdsStatusesInAnyOrder(t *testing.T) {
	for story, want := range map[string]string{
		"resend sent delivery_delayed":                        "deferred",
		"resend sent delivery_delayed delivered opened":       "delivered",
		"resend sent delivered complained":                    "complained",
		"resend sent bounced":                                 "bounced",
		"sendgrid processed deferred delivered open":          "delivered",
		"sendgrid processed bounce":                           "bounced",
		"sendgrid dropped":                                    "rejected",
		"sendgrid processed delivered spamreport unsubscribe": "complained",
		`mailgun accepted failed","severity":"temporary`:      "deferred",
		`mailgun accepted failed","severity":"permanent`:      "bounced",
		`mailgun accepted failed","reason":"suppress-bounce`:  "rejected",
		"mailgun accepted delivered clicked":                  "delivered",
		`postmark Bounce","Type":"Transient Delivery Open`:    "delivered",
		`postmark Delivery Bounce","Type":"AutoResponder`:     "delivered",
		`postmark Bounce","Type":"HardBounce`:                 "bounced",
		"postmark Delivery SpamComplaint":                     "complained",
		"twilio queued sent delivered read":                   "delivered",
		"twilio queued sending sent undelivered":              "undelivered",
	} {
		words := strings.Fields(story)
		s := fresh(t, words[0])
		t.Run(story, rapid.MakeCheck(func(t *rapid.T) {
			reported, status := map[string]time.Time{}, ""
			for _, word := range rapid.Permutation(words[1:]).Draw(t, "order") {
				ev := open(t, s, sign(t, s, event.Event{ID: "1", Body: fmt.Appendf(nil, providerBodies[words[0]], word)})).Events[0]
				change := s.(scheme.Tracker).Track(ev)
				if key := map[bool]string{true: "m1", false: "m1/0e89fec62d"}[words[0] == "twilio"]; ev.Resource != key || len(change.Lookups) != 1 {
					t.Fatalf("it is about %q, found by %q", ev.Resource, change.Lookups)
				}
				reported[change.Status] = noon.Add(time.Duration(rapid.IntRange(0, 2).Draw(t, "time")))
				status = change.Lifecycle.Status(reported)
			}
			if status != want {
				t.Fatalf("got %q, want %q", status, want)
			}
		}))
	}
}
