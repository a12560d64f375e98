package scheme

import (
	"bytes"
	"net/http"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text/timetext"
)

const (
	// birdRetryPeriod is how long Bird retries a failed delivery.
	birdRetryPeriod = 33 * time.Hour
	// birdReplayWindow is the age of the oldest event that Bird can be asked to send again.
	birdReplayWindow = 3 * timetext.Day
)

// BirdTestType is the type of the test events that Perch asks Bird for. Bird does not mark a
// test event, so Perch uses a type that Bird has reserved and does not send.
const BirdTestType = "email_mailbox.suspended"

var bird = standardPreset(
	Kind{RetriesFor: birdRetryPeriod, RepeatsFor: birdRetryPeriod + birdReplayWindow, ExampleType: "email.delivered"},
	standardWebhooks{ignoresChallenge: true},
	format{
		adjust: func(ev *event.Event, m message) {
			ev.Type = m.fields.getString("type")
			ev.Time = ParseTime(m.fields.get("timestamp"))
			ev.Broadcast = m.fields.get("data", "broadcast_id") != ""
		},
		failureReason: locations{
			"body:data.bounce_description", "body:data.rejection_reason",
			"body:data.error.description", "body:data.error.code",
			"body:data.bounce_type",
		},
		subject:   birdSubject,
		handshake: answerPerchsBirdTest,
		samples:   []sample{{"*", `{"type":"$type","timestamp":"$time"}`}},
	},
)

// Bird returns the scheme of Bird's webhooks, which is also a [Tracker].
//
// Signatures are checked as in [Standard], but a webhook-challenge gets no answer.
// A test event of the type [BirdTestType] is verified and acknowledged, but its
// delivery has no events, so it runs no handler.
func Bird(secrets ...string) (Scheme, error) { return bird.build(Options{Secrets: secrets}) }

// answerPerchsBirdTest acknowledges a test that Perch asked for. If Bird starts
// to send real events of that type, they will name their mailbox.
func answerPerchsBirdTest(r Request) *Reply {
	if !bytes.Contains(r.Body, []byte(BirdTestType)) {
		return nil // Nearly every event ends here, without being parsed twice.
	}
	body := parseBody(r.Body)
	if body.get("type") != BirdTestType || body.get("data", "mailbox_id") != "" {
		return nil
	}
	return &Reply{Status: http.StatusNoContent}
}
