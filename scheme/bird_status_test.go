package scheme_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/scheme"
)

type tracker interface {
	scheme.Tracker
	scheme.Describer
}

func bird() tracker {
	s, _ := scheme.Bird(secret)
	return s.(tracker)
}

func TestBirdLifecycles(t *testing.T) {
	// Events are in the order in which they happened; "=" joins those of one instant.
	for story, want := range map[string]string{
		"email: scheduled canceled":                                           "canceled",
		"email: accepted processed deferred deferred":                         "deferred",
		"email: delivered opened clicked unsubscribed out_of_band_bounce":     "delivered",
		"email: complained delivered":                                         "complained",
		"email: bounced deferred processed":                                   "bounced",
		"email: delivered=bounced":                                            "bounced",
		"email: opened brand_new":                                             "",
		"sms: accepted sent failed delivered":                                 "delivered",
		"sms: delivered failed sent":                                          "delivered",
		"sms: undelivered expired sent":                                       "expired",
		"sms: accepted=sent":                                                  "sent",
		"whatsapp: accepted read sent reacted":                                "delivered",
		"whatsapp: sent failed":                                               "failed",
		"verify: verification.created attempt.undelivered":                    "pending",
		"verify: verification.verified attempt.delivered":                     "verified",
		"voice_call: ended answered initiated":                                "ended",
		"domain: verified failed":                                             "failed",
		"domain: failed verified":                                             "verified",
		"preference: revoked granted":                                         "granted",
		"preference: granted=revoked":                                         "revoked",
		"amb: conversation_started conversation_closed conversation_reopened": "open",
	} {
		family, instants, _ := strings.Cut(story, ": ")
		var change scheme.Change
		reported := map[string]time.Time{}
		for second, instant := range strings.Fields(instants) {
			for word := range strings.SplitSeq(instant, "=") {
				change = bird().Track(event.Event{Type: family + "." + word})
				reported[change.Status] = time.Unix(int64(second), 0)
			}
		}
		if got := change.Lifecycle.Status(reported); got != want {
			t.Errorf("%s: got %q, want %q", story, got, want)
		}
	}
}

func TestAnEmailSummarizesItsRecipients(t *testing.T) {
	for _, c := range []struct{ own, parts, want string }{
		{"scheduled", "accepted delivered", "accepted"},
		{"", "delivered delivered", "delivered"},
		{"", "delivered bounced", "partial_failure"},
		{"", "bounced rejected", "bounced"},
		{"canceled", "accepted", "canceled"},
		{"canceled", "delivered", "delivered"},
	} {
		parts := map[string]int{}
		for _, status := range strings.Fields(c.parts) {
			parts[status]++
		}
		if got := bird().Summarize(c.own, parts); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEveryPublishedEventWithAStatusHasAResource(t *testing.T) {
	statuses := 0
	for body := range bytes.Lines(testenv.Published(t, "events/bird.jsonl")) {
		ev, err := bird().Describe(body)
		if err != nil || ev.Time.IsZero() {
			t.Errorf("%s: time %v, error %v", ev.Type, ev.Time, err)
		}
		if bird().Track(ev).Status != "" {
			if statuses++; ev.Resource == "" {
				t.Errorf("%s is about no resource", ev.Type)
			}
		}
	}
	if statuses < 40 {
		t.Errorf("only %d types report a status", statuses)
	}
}
