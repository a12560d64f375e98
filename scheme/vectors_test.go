package scheme_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/scheme"
)

type vector struct {
	Sender, Secret, URL, Body string
	Headers                   map[string]string
	SignedAt                  int64 `json:"signed_at_unix"`
	Valid                     bool
}

// verifies judges the signature alone: some vectors' bodies are no events.
func (v vector) verifies(t *testing.T) bool {
	name := cmp.Or(map[string]string{"standard-webhooks": "standard", "svix-ed25519": "svix"}[v.Sender], v.Sender)
	u, _ := url.Parse(v.URL)
	request := scheme.Request{Header: http.Header{}, Query: u.RawQuery, Body: []byte(v.Body), Now: time.Unix(v.SignedAt, 0)}
	for name, value := range v.Headers {
		request.Header.Set(name, value)
	}
	_, err := withSecret(t, name, v.Secret, scheme.Options{PublicURL: v.URL}).Open(request)
	refusal, refused := errors.AsType[*scheme.Refusal](err)
	return !refused || refusal.Status != http.StatusUnauthorized
}

// signedBytes lists the places in the body that the signature covers.
func (v vector) signedBytes() (places []int) {
	spans := [][]int{{0, 0, 0, len(v.Body)}}
	if v.Sender == "mailgun" {
		spans = regexp.MustCompile(`"(?:timestamp|token)":"(\w+)"`).FindAllStringSubmatchIndex(v.Body, -1)
	}
	for _, span := range spans {
		for i := span[2]; i < span[3]; i++ {
			places = append(places, i)
		}
	}
	return places
}

func changeByte(s string, i int) string { return s[:i] + string([]byte{s[i] ^ 1}) + s[i+1:] }

func TestPublishedVectors(t *testing.T) {
	var vectors []vector
	if err := json.Unmarshal(testenv.Published(t, "vectors/signatures.json"), &vectors); err != nil || len(vectors) < 26 {
		t.Fatal(len(vectors), err)
	}
	for n, v := range vectors {
		if v.verifies(t) != v.Valid {
			t.Errorf("vector %d, of %s: want valid to be %v", n, v.Sender, v.Valid)
		}
		if !v.Valid {
			continue
		}
		for _, i := range v.signedBytes() {
			changed := v
			if changed.Body = changeByte(v.Body, i); changed.verifies(t) {
				t.Errorf("vector %d, of %s, verifies with byte %d changed", n, v.Sender, i)
			}
		}
		if changed := v; v.URL != "" {
			if changed.URL = changeByte(v.URL, len(v.URL)-1); changed.verifies(t) {
				t.Errorf("vector %d verifies at another URL", n)
			}
		}
		for name, value := range v.Headers {
			if slices.ContainsFunc([]string{"-id", "-timestamp"}, func(part string) bool { return strings.HasSuffix(strings.ToLower(name), part) }) {
				if v.Headers[name] = changeByte(value, len(value)-1); v.verifies(t) {
					t.Errorf("vector %d, of %s, verifies with another %s", n, v.Sender, name)
				}
				v.Headers[name] = value
			}
		}
	}
}
