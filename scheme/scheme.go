// Package scheme knows how each sender signs its webhooks, and where in them
// to find the id, type, time and resource.
package scheme

import (
	"net/http"
	"time"

	"github.com/perch/perch/event"
)

// Scheme verifies one sender's requests. It must be safe for concurrent use.
type Scheme interface {
	// Open verifies the request and only then parses it. An error that is the
	// sender's fault is a [*Refusal]; any other is answered as our own fault.
	Open(Request) (Delivery, error)
}

// Request is a webhook as it arrived.
type Request struct {
	Header http.Header
	// Query is the URL's, as it was sent, without its "?".
	Query string
	// Body is the exact bytes. If they came in gzip, Compressed is what was sent.
	Body, Compressed []byte
	// Now is the time against which a signature's age is judged.
	Now time.Time
}

// Delivery is what a verified request holds.
type Delivery struct {
	// Events have their ID, Type, Time, Resource and Body set. The receiver
	// fills in the rest. A batch has several, and a handshake none.
	Events []event.Event
	// Fingerprint identifies the secret that matched. See [Fingerprint].
	Fingerprint string
	// Reply, unless nil, is sent with 200 in place of an empty 204.
	Reply *Reply
	// Token is for a signature that does not cover the event.
	Token *Token
}

// Reply is what a sender needs to hear.
type Reply struct {
	Header http.Header
	Body   []byte
}

// Token is a signed value that is good for one event only. The receiver refuses
// it if it has come For another, at any source.
type Token struct{ Value, For string }

// Refusal says why a request was turned away.
type Refusal struct {
	// Status is the HTTP status for the sender.
	Status int
	// Reason is a fixed word, such as "bad_signature", that is safe to use as a label.
	Reason string
	// Message is shown to the sender. It never quotes the request.
	Message string
	// Cause is the likely cause, for our log. It never holds a body or a secret.
	Cause string
}

func (r *Refusal) Error() string { return r.Message + ": " + r.Cause }

func unauthorized(reason, message, cause string) *Refusal {
	return &Refusal{Status: http.StatusUnauthorized, Reason: reason, Message: message, Cause: cause}
}

func malformed(message string) *Refusal {
	return &Refusal{Status: http.StatusBadRequest, Reason: "malformed", Message: message, Cause: "the signature is valid, but " + message}
}
