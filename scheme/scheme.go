// Package scheme knows how each sender signs its webhooks, and where in them
// to find the id, type, time and resource.
package scheme

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/text"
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
	// Body is the exact bytes.
	Body []byte
	// Now is the time against which a signature's age is judged.
	Now time.Time
}

// Delivery is what a verified request holds.
type Delivery struct {
	// Events have their ID, Type, Time, Resource and Body set. The receiver
	// fills in the rest.
	Events []event.Event
	// Fingerprint identifies the secret that matched. See [Fingerprint].
	Fingerprint string
}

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

// Options configure a scheme made by [New].
type Options struct {
	// Secrets are tried in order; one match is enough.
	Secrets []string
}

var builtIn = map[string]func(secrets ...string) (Scheme, error){
	"bird":     Bird,
	"standard": Standard,
}

// Names lists the built-in schemes, sorted.
func Names() []string { return slices.Sorted(maps.Keys(builtIn)) }

// New returns the built-in scheme of that name.
func New(name string, opts Options) (Scheme, error) {
	build, ok := builtIn[name]
	if !ok {
		return nil, fmt.Errorf("%q is not a scheme%s", name, text.Hint(name, Names()))
	}
	return build(opts.Secrets...)
}
