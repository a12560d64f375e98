package scheme_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
	"github.com/perch/perch/scheme"
)

const secret = "whsec_ZXhhbXBsZS1vbGQta2V5LTI0LWJ5dGVz"

func TestAPastedSecret(t *testing.T) {
	signed := scheme.Request{Body: []byte(`{"type":"email.delivered"}`), Now: time.Unix(1792486800, 0), Header: http.Header{
		"Webhook-Id": {"msg_example0001"}, "Webhook-Timestamp": {"1792486800"}, "Webhook-Signature": {"v1,Hu6dRpoPY1JOKOCfn7U1/7HDQ1fJC6LijtwQnSObZlw="},
	}}
	for _, pasted := range []string{secret, secret + "\n", " " + secret + " \r\n", strings.TrimPrefix(secret, "whsec_")} {
		s, err := scheme.Bird(scheme.NewSecret(), pasted)
		if err != nil {
			t.Fatal(err)
		}
		if delivery, err := s.Open(signed); err != nil || delivery.Fingerprint != scheme.Fingerprint(secret) {
			t.Errorf("%q: %+v, %v", pasted, delivery, err)
		}
	}
	for pasted, hint := range map[string]string{"": "paste the whole value", "whsec_": "paste the whole value", `"` + secret + `"`: "without quotes"} {
		if _, err := scheme.Bird(pasted); err == nil || !strings.Contains(err.Error(), hint) || strings.Contains(err.Error(), secret[6:]) {
			t.Errorf("%q: %v", pasted, err)
		}
	}
}

func TestAnyChangedByteIsRefused(t *testing.T) {
	s, _ := scheme.Standard(secret)
	signer, _ := scheme.NewSigner(secret)
	rapid.Check(t, func(t *rapid.T) {
		body, _ := json.Marshal(rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "body"))
		request := scheme.Request{Header: http.Header{}, Body: body, Now: time.Now()}
		if err := signer.Sign(request.Header, "msg_1", request.Now, body); err != nil {
			t.Fatal(err)
		}
		if delivery, err := s.Open(request); err != nil || string(delivery.Events[0].Body) != string(body) {
			t.Fatalf("%+v, %v", delivery, err)
		}
		body[rapid.IntRange(0, len(body)-1).Draw(t, "at")] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		_, err := s.Open(request)
		if refusal, _ := errors.AsType[*scheme.Refusal](err); refusal == nil || refusal.Reason != "bad_signature" {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAChallengeIsAnsweredAndStartsNothing(t *testing.T) {
	s, _ := scheme.Standard("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", secret)
	delivery, err := s.Open(scheme.Request{Header: http.Header{"Webhook-Challenge": {"0njH7N3kV5eXPB+/eh+eoA2Ahvz2JgNp0iC/BLOl6yM="}}})
	if err != nil || len(delivery.Events) > 0 || delivery.Reply.Header.Get("Webhook-Challenge-Response") != "v1,2WoO4Z1kjgoudcvk4PX/8LDD6FNJDEUHMtYqZpNx/FA=" {
		t.Errorf("%+v, %v", delivery.Reply, err)
	}
}

func TestSecretsThatAreUsedAsText(t *testing.T) {
	for _, name := range []string{"polar", "openai"} {
		for _, written := range []string{"a phrase of my own", "password", secret, "whsec_not-base64"} {
			raw, _ := standardwebhooks.NewWebhookRaw([]byte(written))
			signature, _ := raw.Sign("msg_1", noon, []byte("{}"))
			_, err := withSecret(t, name, written, scheme.Options{}).Open(scheme.Request{Body: []byte("{}"), Now: noon, Header: http.Header{
				"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {fmt.Sprint(noon.Unix())}, "Webhook-Signature": {signature},
			}})
			if err != nil {
				t.Errorf("%s with %q: %v", name, written, err)
			}
		}
	}
}
