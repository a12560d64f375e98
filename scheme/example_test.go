package scheme_test

import (
	"crypto/subtle"
	"fmt"
	"net/http"

	"github.com/perch/perch/event"
	"github.com/perch/perch/scheme"
)

// gitLab sends its secret as it is, in a header.
type gitLab struct{ secrets []string }

func (g gitLab) Open(r scheme.Request) (scheme.Delivery, error) {
	for _, secret := range g.secrets {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("X-Gitlab-Token")), []byte(secret)) == 1 {
			ev := event.Event{ID: r.Header.Get("Idempotency-Key"), Type: r.Header.Get("X-Gitlab-Event"), Body: r.Body}
			return scheme.Delivery{Events: []event.Event{ev}, Fingerprint: scheme.Fingerprint(secret)}, nil
		}
	}
	return scheme.Delivery{}, &scheme.Refusal{Status: http.StatusUnauthorized, Reason: "bad_signature", Message: "invalid token", Cause: "no secret matches"}
}

// After this, in a program that goes on to call cli.Main, a config can say "scheme: gitlab".
func ExampleRegister() {
	scheme.Register("gitlab", scheme.Kind{
		New: func(opts scheme.Options) (scheme.Scheme, error) { return gitLab{opts.Secrets}, nil },
	})

	s, _ := scheme.New("gitlab", scheme.Options{Secrets: []string{"hunter2"}})
	delivery, _ := s.Open(scheme.Request{Header: http.Header{"X-Gitlab-Token": {"hunter2"}, "X-Gitlab-Event": {"Push Hook"}, "Idempotency-Key": {"1"}}})
	fmt.Println(delivery.Events[0].Type)
	// Output: Push Hook
}
