package scheme

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const secretPrefix = "whsec_"

// NewSecret makes a random Standard Webhooks secret.
func NewSecret() string {
	key := make([]byte, 24)
	_, _ = rand.Read(key) // never fails
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Fingerprint names a secret without revealing it. A secret has the same
// fingerprint with or without its "whsec_" and surrounding space.
func Fingerprint(secret string) string {
	sum := sha256.Sum256([]byte("perch fingerprint:" + strings.TrimPrefix(strings.TrimSpace(secret), secretPrefix)))
	return hex.EncodeToString(sum[:4])
}

// Signer signs requests as a Standard Webhooks sender does.
type Signer struct {
	webhook     *standardwebhooks.Webhook
	fingerprint string
}

// NewSigner takes a secret as people paste it: with or without "whsec_", and
// with any space around it. Its errors never quote the secret.
func NewSigner(secret string) (*Signer, error) {
	webhook, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	switch {
	case errors.Is(err, standardwebhooks.ErrEmptySecret):
		return nil, errors.New("the secret is empty; paste the whole value, which looks like whsec_ followed by base64")
	case err != nil:
		return nil, errors.New("the secret is not whsec_ followed by base64; check that it was copied whole, without quotes, and is not an API key")
	}
	return &Signer{webhook: webhook, fingerprint: Fingerprint(secret)}, nil
}

// Sign sets the webhook-id, webhook-timestamp and webhook-signature headers.
func (s *Signer) Sign(header http.Header, id string, at time.Time, body []byte) error {
	signature, err := s.webhook.Sign(id, at, body)
	if err != nil {
		return err
	}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return nil
}
