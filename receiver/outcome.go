package receiver

import (
	"time"

	"github.com/perch/perch/scheme"
)

// Result is what became of an event or a request.
type Result string

// The results. Behind a spool, a duplicate may count as accepted.
const (
	Accepted  Result = "accepted"
	Duplicate Result = "duplicate"
	Ignored   Result = "ignored"
	Refused   Result = "refused"
)

// Outcome describes an event, or a request that was refused.
type Outcome struct {
	// Source is empty if the path names none.
	Source string
	Result Result
	// Fingerprint is that of the secret that matched, unless the result is Refused.
	Fingerprint string
	// Took is the time from the end of the body until the event was dealt with.
	Took time.Duration
	// Refusal and Remote, the client's address, are set if the result is Refused.
	Refusal *scheme.Refusal
	Remote  string
}
