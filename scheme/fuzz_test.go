package scheme_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/scheme"
)

// FuzzHeaders has each scheme read headers, as lines, that were made without its secret.
func FuzzHeaders(f *testing.F) {
	f.Add("Webhook-Id:a\nWebhook-Timestamp:1792486800\nWebhook-Signature:v1,AAAA v1a,AAAA", `{"type":"t"}`)
	f.Add("Svix-Id:a\nSvix-Timestamp:-9223372036854775808\nSvix-Signature:,", "[")
	f.Add("Stripe-Signature:t=1792486800,v1=AA,v1=\nX-Hub-Signature-256:sha256=AA\nX-Twilio-Signature:AAAA\nAuthorization:Basic QTpB", "a=b&a=%")
	f.Add("X-Twilio-Email-Event-Webhook-Signature:AAAA\nX-Twilio-Email-Event-Webhook-Timestamp:1", `{"signature":{"timestamp":1,"token":"t","signature":""}}`)
	var schemes []scheme.Scheme
	for _, name := range builtIn {
		schemes = append(schemes, fresh(f, name))
	}
	f.Fuzz(func(t *testing.T, lines, body string) {
		const mark = "QUOTED"
		request := scheme.Request{Header: http.Header{}, Body: []byte(body), Now: time.Unix(1792486800, 0)}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ":")
			request.Header.Add(name, strings.ReplaceAll(value, "A", mark))
		}
		for _, s := range schemes {
			delivery, err := s.Open(request)
			refusal, refused := errors.AsType[*scheme.Refusal](err)
			if len(delivery.Events) > 0 || err != nil && (!refused || refusal.Status != http.StatusUnauthorized || strings.Contains(err.Error(), mark)) {
				t.Errorf("%T: %+v, %v", s, delivery, err)
			}
		}
	})
}
