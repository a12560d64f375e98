package scheme

import (
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// birdFamily is the event types that are about one kind of resource.
type birdFamily struct {
	prefix    string
	key       func(data object) string
	lifecycle Lifecycle
	// means gives the status of types whose last word is not the status itself.
	means map[string]string
}

// The first family with a matching prefix counts.
var birdFamilies = []birdFamily{
	{prefix: "email.", key: birdEmailKey, lifecycle: emailLifecycle},
	{prefix: "sms.", key: field("sms_id"), lifecycle: smsLifecycle},
	{
		// Bird has no status "read", but what was read was delivered.
		prefix: "whatsapp.", key: field("whatsapp_id"), means: map[string]string{"read": "delivered"},
		lifecycle: Lifecycle{{"accepted"}, {"sent"}, {"delivered"}, {"rejected", "failed"}, {"received"}},
	},
	{
		prefix: "verify.", key: field("verification_id"),
		lifecycle: Lifecycle{{"pending"}, {"failed", "verified"}},
		means: map[string]string{
			"verification.created": "pending", "attempt.sent": "pending", "attempt.delivered": "pending", "attempt.undelivered": "pending",
			"verification.failed": "failed", "verification.verified": "verified",
		},
	},
	{prefix: "voice_call.", key: field("call_id"), lifecycle: Lifecycle{{"initiated"}, {"answered"}, {"ended"}}},
	{prefix: "domain.", key: field("domain_id"), lifecycle: Lifecycle{{"verified", "failed"}}},
	{prefix: "preference.", key: field("preference_id"), lifecycle: Lifecycle{{"granted", "revoked", "deleted"}}},
	{
		prefix: "amb.conversation_", key: field("conversation_id"),
		lifecycle: Lifecycle{{"closed", "open"}}, means: map[string]string{"started": "open", "reopened": "open"},
	},
	{
		prefix: "amb.", key: func(data object) string { return field("id")(parseObject(data["message"])) },
		lifecycle: Lifecycle{{"accepted"}, {"sent", "rejected", "send_failed"}, {"received"}},
	},
}

func birdFamilyOf(eventType string) (birdFamily, bool) {
	for _, family := range birdFamilies {
		if strings.HasPrefix(eventType, family.prefix) {
			return family, true
		}
	}
	return birdFamily{}, false
}

func field(name string) func(object) string {
	return func(data object) string {
		value, _ := data.text(name)
		return value
	}
}

// birdEmailKey is "<email_id>/<recipient_id>", or the bare email id for the
// events that have no recipient.
func birdEmailKey(data object) string {
	email, recipient := field("email_id")(data), field("recipient_id")(data)
	if email == "" || recipient == "" {
		return text.Key(email)
	}
	return text.Key(email) + "/" + recipient
}

// Track implements [Tracker].
func (bird) Track(ev event.Event) Change {
	family, ok := birdFamilyOf(ev.Type)
	if !ok {
		return Change{}
	}
	change := Change{Lifecycle: family.lifecycle, Lookups: birdLookups(ev.Body)}
	word := strings.TrimPrefix(ev.Type, family.prefix)
	if meaning, ok := family.means[word]; ok {
		change.Status = meaning
	} else if family.lifecycle.Has(word) {
		change.Status = word
	}
	if email, _, isRecipient := strings.Cut(ev.Resource, "/"); isRecipient && family.prefix == "email." {
		change.Parent = email
	}
	return change
}
