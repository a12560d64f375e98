package scheme_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// FuzzHeaders gives every scheme requests that were made without its secret. No scheme
// may return an event, and any error must be a refusal that does not quote the headers.
// The first input holds the headers, one on each line, and is the query too. The second is the body.
func FuzzHeaders(f *testing.F) {
	f.Add("Webhook-Id:a\nWebhook-Timestamp:1792497600\nWebhook-Signature:v1,AAAA v1a,AAAA", `{"type":"t"}`)
	f.Add("Svix-Id:a\nSvix-Timestamp:-9223372036854775808\nSvix-Signature:,", "[")
	f.Add("Stripe-Signature:t=1792497600,v1=AA,v1=\nX-Hub-Signature-256:sha256=AA\n"+
		"X-Twilio-Signature:AAAA\nAuthorization:Basic QTpB", "a=b&a=%")
	f.Add("X-Twilio-Email-Event-Webhook-Signature:AAAA\nX-Twilio-Email-Event-Webhook-Timestamp:1",
		`{"signature":{"timestamp":1,"token":"t","signature":""}}`)

	var schemes []scheme.Scheme
	for _, name := range builtInNames {
		schemes = append(schemes, newRandomScheme(f, name))
		// This request has the scheme's form, but is signed with another secret.
		forged := mustSign(f, newRandomScheme(f, name), event.Event{ID: "a", Type: lookupKind(f, name).ExampleType})
		var lines strings.Builder
		_ = forged.Header.Write(&lines)
		f.Add(strings.NewReplacer(": ", ":", "\r", "").Replace(lines.String()), string(forged.Body))
	}
	f.Fuzz(func(t *testing.T, lines, body string) {
		// The marker is put into the headers, so that an error which quotes them can be detected.
		const marker = "QUOTED"
		request := scheme.Request{Header: http.Header{}, Body: []byte(body), Query: lines, Now: testTime}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ":")
			request.Header.Add(name, strings.ReplaceAll(value, "AAAA", marker+"AA"))
		}
		for _, s := range schemes {
			delivery, err := s.Open(request)
			if len(delivery.Events) > 0 {
				t.Errorf("%T accepted a forged request: %+v", s, delivery)
			}
			if err == nil {
				continue // A challenge is not refused, and has no events.
			}
			refusal, refused := errors.AsType[*scheme.Refusal](err)
			if !refused || refusal.Status != http.StatusUnauthorized && refusal.Status != http.StatusServiceUnavailable {
				t.Errorf("%T: got %v, want a refusal", s, err)
			}
			if strings.Contains(err.Error(), marker) {
				t.Errorf("%T quotes a header in its error: %v", s, err)
			}
		}
	})
}

// FuzzSignedBodies has a scheme sign and open any body, as its sender could. The result must be a
// refusal or events with ids, both as the scheme reads them and with a layout of the source's own.
func FuzzSignedBodies(f *testing.F) {
	var schemes []signingScheme
	for i, name := range builtInNames {
		s := newRandomScheme(f, name)
		schemes = append(schemes, s)
		f.Add(uint8(i), s.Sample(event.Event{ID: "a", Type: lookupKind(f, name).ExampleType}), "body:data.id")
	}
	f.Fuzz(func(t *testing.T, choice uint8, body []byte, place string) {
		s := schemes[int(choice)%len(schemes)]
		request, err := s.Sign(event.Event{ID: "a", Type: "t", Body: body}, testTime)
		if err != nil {
			return // The sender could not have sent this body.
		}
		layouts := []scheme.Layout{{}}
		if scheme.CheckPlace(place) == nil {
			layouts = append(layouts, scheme.Layout{Type: []string{place}, ID: []string{place}})
		}
		if scheme.CheckSplit(place) == nil {
			layouts = append(layouts, scheme.Layout{Split: place})
		}
		for _, layout := range layouts {
			delivery, err := layout.Open(s, request)
			if _, refused := errors.AsType[*scheme.Refusal](err); err != nil && !refused {
				t.Errorf("%s: got %v, want a refusal", builtInNames[int(choice)%len(schemes)], err)
			}
			for _, ev := range delivery.Events {
				if ev.ID == "" {
					t.Errorf("an event has no id: %+v", ev)
				}
			}
		}
	})
}

// FuzzSecrets gives every scheme any text as its secret. An error must not quote it.
func FuzzSecrets(f *testing.F) {
	for _, name := range builtInNames {
		f.Add(lookupKind(f, name).NewSecret())
	}
	f.Add("whpk_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=")
	f.Fuzz(func(t *testing.T, secret string) {
		// A shorter secret, or one with spaces, could be a part of the message by chance.
		isDistinct := len(secret) > 40 && !strings.Contains(secret, " ")
		for _, name := range builtInNames {
			options := testOptions(name)
			options.Secrets = []string{secret}
			if _, err := scheme.New(name, options); err != nil && isDistinct && strings.Contains(err.Error(), secret) {
				t.Errorf("%s quotes its secret: %v", name, err)
			}
		}
	})
}
