package scheme

import (
	"cmp"
	"crypto/sha1" //nolint:gosec // some senders' choice, and sound in an HMAC
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strings"
	"time"
)

// HMAC describes a sender that signs with an HMAC, and has no scheme of its own.
// A place is "header:NAME", "header:NAME:KEY" for a value in a list such as
// "t=1,v1=ab", or "body:a.b" for a member of the JSON or the form.
type HMAC struct {
	// Header has the signature, after Prefix. It is "NAME" or "NAME:KEY".
	Header, Prefix string
	// Algorithm is sha256, the default, sha512 or sha1.
	Algorithm string
	// Encoding is the signature's: hex, the default, or base64.
	Encoding string
	// Key is how a secret is written: text, the default, hex or base64.
	Key string
	// Signs is the signed text, in which {body}, {timestamp}, {id} and
	// {header:NAME} stand for those. The default is "{body}".
	Signs string
	// Timestamp is the place, in a header, of the time of signing. With one, a request
	// must come within Tolerance, which is 5 minutes by default.
	Timestamp string
	Tolerance time.Duration
	// ID, Type and Time are the places of those. Without an id, it is a digest of the body.
	ID, Type, Time string
}

var hmacKind = Kind{ChosenSecrets: true, ExampleType: "order.paid", New: newHMAC, NewSecret: func() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(NewSecret()))) }}

func newHMAC(opts Options) (Scheme, error) {
	h := opts.HMAC
	m := &mac{
		signature: place("header:" + strings.TrimPrefix(h.Header, "header:")), prefix: h.Prefix, signs: cmp.Or(h.Signs, "{body}"),
		timestamp: place(h.Timestamp), tolerance: h.Tolerance, id: place(h.ID), kind: place(h.Type), time: place(h.Time), anyText: true, reply: &Reply{},
	}
	var errs [3]error
	var key encoding
	m.hash, errs[0] = choose("algorithm", cmp.Or(h.Algorithm, "sha256"), map[string]func() hash.Hash{"sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New})
	m.encoding, errs[1] = choose("encoding", cmp.Or(h.Encoding, "hex"), map[string]encoding{"hex": inHex, "base64": inBase64})
	key, errs[2] = choose("key", cmp.Or(h.Key, "text"), map[string]encoding{"text": {decode: asText}, "hex": inHex, "base64": inBase64})
	err := cmp.Or(errs[0], errs[1], errs[2], m.checkPlaces())
	if err != nil {
		return nil, err
	}
	m.sample = sampleWith(map[string]string{`"$id"`: h.ID, `"$type"`: h.Type, `"$time"`: h.Time, `"$resource"`: "body:resource"})
	m.keys, err = newKeyring(opts.Secrets, func(secret string) ([]byte, error) {
		if decoded, err := key.decode(secret); err == nil && len(decoded) > 0 {
			return decoded, nil
		}
		return nil, fmt.Errorf("the secret is empty, or is not %s", cmp.Or(h.Key, "text"))
	})
	return m, err
}

func choose[T any](setting, name string, choices map[string]T) (T, error) {
	chosen, ok := choices[strings.ToLower(name)]
	if !ok {
		return chosen, fmt.Errorf("hmac.%s must be one of %s", setting, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return chosen, nil
}

func (m *mac) checkPlaces() error {
	inHeader := func(p place) bool {
		_, _, ok := p.header()
		return ok
	}
	switch {
	case !inHeader(m.signature):
		return errors.New("hmac.header must name the header that has the signature")
	case strings.Count(m.signs, "{body}") != 1:
		return errors.New("hmac.signs must have {body} in it once, or anyone could change an event")
	case m.timestamp != "" && !strings.Contains(m.signs, "{timestamp}"):
		return errors.New("hmac.signs must have {timestamp} in it, or anyone could change the time")
	}
	for _, name := range placeholder.FindAllString(m.signs, -1) {
		if name != "{body}" && !inHeader(m.standsFor(name)) {
			return fmt.Errorf("hmac.signs has %s, which stands for no header; it takes {body}, {header:NAME}, and {timestamp} and {id} if those are set to header:NAME", name)
		}
	}
	for i, p := range []place{m.id, m.kind, m.time} {
		if p != "" && !inHeader(p) && p.path() == nil {
			return fmt.Errorf("hmac.%s must be header:NAME or body:PATH", []string{"id", "type", "time"}[i])
		}
	}
	return nil
}

// sampleWith makes a body that has each value in its place, if that is in the body.
func sampleWith(places map[string]string) string {
	body := object{}
	for _, value := range slices.Sorted(maps.Keys(places)) {
		body.put(place(places[value]).path(), json.RawMessage(value))
	}
	encoded, _ := json.Marshal(body) // holds only valid JSON
	return string(encoded)
}

func (o object) put(path []string, value json.RawMessage) {
	if len(path) > 1 {
		inner := object{}
		_ = json.Unmarshal(o[path[0]], &inner) // it may not be there yet
		inner.put(path[1:], value)
		value, _ = json.Marshal(inner)
	}
	if len(path) > 0 {
		o[path[0]] = value
	}
}
