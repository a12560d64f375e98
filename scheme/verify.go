package scheme

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"hash"
	"strconv"
	"strings"
	"time"
)

// tolerance is how far a signature's timestamp may be from our clock, either way.
const tolerance = 5 * time.Minute

// keyring is a source's secrets, in the form that its scheme uses.
type keyring[Key any] []held[Key]

type held[Key any] struct {
	key         Key
	fingerprint string
}

func newKeyring[Key any](secrets []string, parse func(secret string) (Key, error)) (keys keyring[Key], err error) {
	if len(secrets) == 0 {
		return nil, errors.New("there is no secret to verify with")
	}
	for i, secret := range secrets {
		key, err := parse(strings.TrimSpace(secret))
		if err != nil && len(secrets) > 1 {
			err = fmt.Errorf("secret %d of %d: %w", i+1, len(secrets), err)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, held[Key]{key, Fingerprint(secret)})
	}
	return keys, nil
}

// asText takes a secret's own bytes for the key.
func asText(secret string) ([]byte, error) {
	if secret == "" {
		return nil, errors.New("the secret is empty")
	}
	return []byte(secret), nil
}

// match gives the fingerprint of the first key that fits the body, as it is or as it was sent.
func (keys keyring[Key]) match(r Request, fits func(key Key, body []byte) bool) (fingerprint string, err error) {
	var tried []string
	for _, k := range keys {
		if fits(k.key, r.Body) || r.Compressed != nil && fits(k.key, r.Compressed) {
			return k.fingerprint, nil
		}
		tried = append(tried, k.fingerprint)
	}
	return "", unauthorized("bad_signature", "invalid signature",
		"no secret matches (tried "+strings.Join(tried, ", ")+"): the sender has another secret, or a proxy changed the body")
}

func sum(algorithm func() hash.Hash, key []byte, parts ...[]byte) []byte {
	digest := hmac.New(algorithm, key)
	for _, part := range parts {
		digest.Write(part)
	}
	return digest.Sum(nil)
}

func missingHeader(names ...string) *Refusal {
	message := "missing " + strings.Join(names, ", ")
	return unauthorized("missing_header", message, message+": the request is unsigned, or a proxy dropped headers")
}

var errBadTimestamp = unauthorized("bad_timestamp", "invalid timestamp", "the timestamp header is not a whole number of seconds")

// checkTime is [checkAge] for a time in any usual form.
func checkTime(written string, now time.Time, limit time.Duration) error {
	at := anyTime(written)
	if at.IsZero() {
		return errBadTimestamp
	}
	return checkAge(at.Unix(), now, limit)
}

// checkAge comes after the signature, so that the log blames a clock only for
// requests that really are the sender's.
func checkAge(timestamp int64, now time.Time, limit time.Duration) error {
	const century = 100 * 365 * 24 * 3600
	skew := time.Unix(min(max(timestamp, -century), now.Unix()+century), 0).Sub(now).Round(time.Second)
	var cause string
	switch {
	case skew.Abs() <= limit:
		return nil
	case time.UnixMilli(timestamp).Sub(now).Abs() <= limit:
		cause = "the timestamp is in milliseconds; it must be in seconds"
	case skew < 0:
		cause = fmt.Sprintf("the timestamp is %v behind our clock: the request is old, or a clock is wrong", -skew)
	default:
		cause = fmt.Sprintf("the timestamp is %v ahead of our clock: a clock is wrong", skew)
	}
	return unauthorized("clock_skew", "timestamp is more than "+strconv.FormatFloat(limit.Minutes(), 'g', 4, 64)+" minutes off", cause)
}
