package scheme

import (
	"cmp"
	"crypto/hmac"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perch/perch/event"
)

// mac is the usual way to sign outside Standard Webhooks: an HMAC of the body,
// perhaps with a time, in a header. Several schemes are little more than one of these.
type mac struct {
	keys     keyring[[]byte]
	hash     func() hash.Hash
	encoding encoding
	// signature may be there several times, each after the prefix.
	signature place
	prefix    string
	// signs is text in which {body}, {timestamp}, {id} and {header:NAME} stand for those.
	signs     string
	timestamp place
	tolerance time.Duration

	id, kind, time place
	// refine, unless nil, has the last word on an event's id, type and time.
	refine func(ev *event.Event, body object)
	// anyText takes a body that is neither JSON nor a form.
	anyText bool
	reply   *Reply
	sample  string
}

type encoding struct {
	encode func([]byte) string
	decode func(string) ([]byte, error)
}

var (
	inHex    = encoding{hex.EncodeToString, hex.DecodeString}
	inBase64 = encoding{base64.StdEncoding.EncodeToString, base64.StdEncoding.Strict().DecodeString}

	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
)

func (m *mac) Open(r Request) (Delivery, error) {
	fingerprint, err := m.verify(r)
	if err != nil {
		return Delivery{}, err
	}
	ev, err := m.read(r.Header, r.Body)
	if err != nil {
		return Delivery{}, err
	}
	return Delivery{Events: []event.Event{withID(ev)}, Fingerprint: fingerprint, Reply: m.reply}, nil
}

func (m *mac) verify(r Request) (fingerprint string, err error) {
	for _, needed := range []place{m.signature, m.timestamp} {
		if name, _, ok := needed.header(); ok && needed.get(r.Header, nil) == "" {
			return "", missingHeader(name)
		}
	}
	var given [][]byte
	for _, written := range m.signature.all(r.Header) {
		if written, ok := strings.CutPrefix(written, m.prefix); ok {
			if signature, err := m.encoding.decode(written); err == nil {
				given = append(given, signature)
			}
		}
	}
	fingerprint, err = m.keys.match(r, func(key, body []byte) bool {
		want := m.sum(key, r.Header, body)
		return slices.ContainsFunc(given, func(signature []byte) bool { return hmac.Equal(signature, want) })
	})
	if err != nil || m.timestamp == "" {
		return fingerprint, err
	}
	return fingerprint, checkTime(m.timestamp.get(r.Header, nil), r.Now, cmp.Or(m.tolerance, tolerance))
}

func (m *mac) sum(key []byte, header http.Header, body []byte) []byte {
	fill := func(text string) []byte {
		return []byte(placeholder.ReplaceAllStringFunc(text, func(name string) string { return m.standsFor(name).get(header, nil) }))
	}
	before, after, _ := strings.Cut(m.signs, "{body}")
	return sum(m.hash, key, fill(before), body, fill(after))
}

func (m *mac) standsFor(placeholder string) place {
	switch name := strings.Trim(placeholder, "{}"); name {
	case "timestamp":
		return m.timestamp
	case "id":
		return m.id
	default:
		return place(name)
	}
}

// Describe implements [Describer].
func (m *mac) Describe(body []byte) (event.Event, error) { return m.read(nil, body) }

func (m *mac) read(header http.Header, body []byte) (event.Event, error) {
	fields := parseObject(event.JSON(body))
	if fields == nil && !m.anyText {
		return event.Event{}, malformed("the body is neither a JSON object nor a form")
	}
	ev := event.Event{ID: m.id.get(header, fields), Type: m.kind.get(header, fields), Time: anyTime(m.time.get(header, fields)), Body: body}
	if m.refine != nil {
		m.refine(&ev, fields)
	}
	return tidy(ev), nil
}

// Sample implements [Imitator].
func (m *mac) Sample(ev event.Event) []byte { return fillSample(m.sample, ev) }

// Sign implements [Imitator].
func (m *mac) Sign(ev event.Event, now time.Time) (Request, error) {
	r := requestOf(ev.Body, now)
	m.id.set(r.Header, ev.ID)
	m.kind.set(r.Header, ev.Type)
	if m.timestamp.set(r.Header, strconv.FormatInt(now.Unix(), 10)); m.time != m.timestamp {
		m.time.set(r.Header, now.UTC().Format(time.RFC3339Nano))
	}
	m.signature.set(r.Header, m.prefix+m.encoding.encode(m.sum(m.keys[0].key, r.Header, ev.Body)))
	return r, nil
}
