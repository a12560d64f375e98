package scheme

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// maxAsymmetric bounds the work that one request can ask for: each such signature costs a pass over the body.
const maxAsymmetric = 4

// standardKey is one way to make and check a Standard Webhooks signature.
type standardKey interface {
	fits(header http.Header, body []byte) bool
	Sign(id string, at time.Time, body []byte) (string, error)
}

func parseKeys(secret string) ([]standardKey, error) {
	if prefix, encoded, _ := strings.Cut(secret, "_"); prefix == "whpk" || prefix == "whsk" {
		key, err := parseEd25519(prefix, encoded)
		return []standardKey{key}, err
	}
	signer, err := NewSigner(secret)
	if err != nil {
		return nil, err
	}
	return []standardKey{sharedKey{signer.webhook}}, nil
}

// orAsText also tries a secret's own text as the key, as some senders use it.
func orAsText(secret string) ([]standardKey, error) {
	raw, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	if err != nil || secret == secretPrefix {
		return parseKeys(secret) // for its error
	}
	decoded, _ := parseKeys(secret) // it need not be base64
	switch {
	case strings.HasPrefix(secret, "whpk_"): // public, so never a shared key
		return parseKeys(secret)
	case strings.HasPrefix(secret, secretPrefix):
		return append(decoded, sharedKey{raw}), nil
	}
	return append([]standardKey{sharedKey{raw}}, decoded...), nil
}

// sharedKey is "v1", an HMAC, which the library does.
type sharedKey struct{ *standardwebhooks.Webhook }

func (k sharedKey) fits(header http.Header, body []byte) bool {
	return k.VerifyIgnoringTimestamp(body, header) == nil
}

// asymmetricKey is "v1a", Ed25519, which the library lacks.
type asymmetricKey struct {
	public  ed25519.PublicKey
	private ed25519.PrivateKey // only for development
}

func parseEd25519(prefix, encoded string) (asymmetricKey, error) {
	switch key, _ := base64.StdEncoding.DecodeString(encoded); {
	case prefix == "whpk" && len(key) == ed25519.PublicKeySize:
		return asymmetricKey{public: key}, nil
	case prefix == "whsk" && (len(key) == ed25519.SeedSize || len(key) == ed25519.PrivateKeySize):
		private := ed25519.NewKeyFromSeed(key[:ed25519.SeedSize])
		return asymmetricKey{private.Public().(ed25519.PublicKey), private}, nil
	}
	return asymmetricKey{}, fmt.Errorf("the key is not %s_ followed by 32 bytes in base64; check that it was copied whole", prefix)
}

func (k asymmetricKey) fits(header http.Header, body []byte) bool {
	signed := fmt.Appendf(nil, "%s.%s.%s", header.Get(standardwebhooks.HeaderWebhookID), header.Get(standardwebhooks.HeaderWebhookTimestamp), body)
	tried := 0
	for entry := range strings.FieldsSeq(header.Get(standardwebhooks.HeaderWebhookSignature)) {
		encoded, ours := strings.CutPrefix(entry, "v1a,")
		if signature, err := inBase64.decode(encoded); ours && err == nil && tried < maxAsymmetric {
			if tried++; ed25519.Verify(k.public, signed, signature) {
				return true
			}
		}
	}
	return false
}

var errPublicKey = errors.New("a public key cannot sign; for development, give the source the private key instead")

func (k asymmetricKey) Sign(id string, at time.Time, body []byte) (string, error) {
	if k.private == nil {
		return "", errPublicKey
	}
	return "v1a," + inBase64.encode(ed25519.Sign(k.private, fmt.Appendf(nil, "%s.%d.%s", id, at.Unix(), body))), nil
}
