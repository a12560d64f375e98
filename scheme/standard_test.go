package scheme_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/perch/perch/internal/testenv"
	_ "github.com/perch/perch/internal/testenv/seeded"
	"github.com/perch/perch/scheme"
)

const secret = "whsec_ZXhhbXBsZS1vbGQta2V5LTI0LWJ5dGVz"

func TestPublishedVectors(t *testing.T) {
	var vectors []struct {
		Sender, Secret, Body string
		Headers              map[string]string
		SignedAt             int64 `json:"signed_at_unix"`
		Valid                bool
	}
	if err := json.Unmarshal(testenv.Published(t, "vectors/signatures.json"), &vectors); err != nil {
		t.Fatal(err)
	}
	tried := 0
	for _, v := range vectors {
		if !slices.Contains([]string{"standard-webhooks", "svix", "openai"}, v.Sender) {
			continue
		}
		tried++
		s, err := scheme.Standard(v.Secret)
		if err != nil {
			t.Fatal(err)
		}
		request := scheme.Request{Header: http.Header{}, Body: []byte(v.Body), Now: time.Unix(v.SignedAt, 0)}
		for name, value := range v.Headers {
			request.Header.Set(name, value)
		}
		if _, err := s.Open(request); (err == nil) != v.Valid {
			t.Errorf("%s: valid is %v, and the error %v", v.Sender, v.Valid, err)
		}
	}
	if tried < 4 {
		t.Errorf("only %d vectors were tried", tried)
	}
}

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
