package scheme

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
)

// Every provider's emails and texts have these statuses, which are Bird's.
var (
	// A complaint follows delivery and takes over. Opens, clicks, unsubscribes
	// and out-of-band bounces change nothing.
	emailLifecycle = Lifecycle{{"scheduled"}, {"canceled"}, {"accepted"}, {"processed"}, {"deferred"}, {"delivered", "rejected", "bounced"}, {"complained"}}
	// A receipt can still come after a failure, but no failure undoes one.
	smsLifecycle = Lifecycle{{"accepted"}, {"sent"}, {"rejected", "undelivered", "expired", "failed"}, {"delivered"}, {"received"}}
)

// emailKey is "<message>/<recipient>", for a provider that has no id for a
// recipient. The address is digested, since keys cannot be encrypted.
func emailKey(message, address string) string {
	if message = text.Key(strings.ReplaceAll(message, "/", "%2F")); message == "" || address == "" {
		return message
	}
	digest := sha256.Sum256([]byte(message + " " + strings.ToLower(address)))
	return text.Key(fmt.Sprintf("%s/%x", message, digest[:5]))
}

func emailChange(ev event.Event, status, address string, metadata object) Change {
	change := Change{Status: status, Lifecycle: emailLifecycle, Lookups: lookups(metadata, address)}
	if message, _, isRecipient := strings.Cut(ev.Resource, "/"); isRecipient {
		change.Parent = message
	}
	return change
}

// emails is half of a [Tracker].
type emails struct{}

// Summarize implements [Tracker] for an email. While any recipient is under
// way, the email has the status of the one furthest behind. After that it has
// their common status, or "partial_failure" if only some got it.
func (emails) Summarize(own string, parts map[string]int) string {
	reached := parts["delivered"] + parts["complained"]
	missed := parts["bounced"] + parts["rejected"]
	if own == "canceled" && reached+missed == 0 {
		return own
	}
	underWay := []string{"accepted", "processed", "deferred"}
	if i := slices.IndexFunc(underWay, func(status string) bool { return parts[status] > 0 }); i >= 0 {
		return underWay[i]
	}
	if reached > 0 && missed > 0 {
		return "partial_failure"
	}
	for _, status := range []string{"complained", "delivered", "bounced", "rejected"} {
		if parts[status] > 0 {
			return status
		}
	}
	return own
}
