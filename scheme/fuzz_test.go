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
	var schemes []scheme.Scheme
	for _, name := range scheme.Names() {
		s, _ := scheme.New(name, scheme.Options{Secrets: []string{scheme.NewSecret()}})
		schemes = append(schemes, s)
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
