package step

import (
	"errors"
	"time"

	"github.com/perch/perch/internal/plan"
)

// Error is a failed attempt, together with what is known about it. An error of
// any other type is treated as temporary, and the step is retried.
type Error struct {
	Err error
	// Permanent says that another attempt cannot help.
	Permanent bool
	// RetryAfter is the least time to wait before the next attempt.
	RetryAfter time.Duration
	// Status is the HTTP status, if there was a response.
	Status int
	// IsOutage says that the destination seems to be down, whatever it is asked.
	IsOutage bool
	// Effect says whether the attempt is known to have done nothing.
	Effect plan.Effect
	// TokenRefusedAt is when the request was sent, if the destination did not accept its OAuth2 token.
	TokenRefusedAt time.Time
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// AsError returns an [*Error] that has err's whole message, and the other fields
// of any [*Error] that err wraps.
func AsError(err error) *Error {
	var result Error
	if wrapped, ok := errors.AsType[*Error](err); ok {
		result = *wrapped
	}
	result.Err = err
	return &result
}

// Permanent marks an error that another attempt cannot fix. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	result := AsError(err)
	result.Permanent = true
	return result
}

// Outage marks a connection error or a timeout.
func Outage(err error) error { return &Error{Err: err, IsOutage: true} }

// IsPermanent reports whether another attempt cannot fix err.
func IsPermanent(err error) bool { return AsError(err).Permanent }

// NotSent marks a permanent error that came before anything was sent.
func NotSent(err error) error {
	return &Error{Err: err, Permanent: true, Effect: plan.EffectNoneThisTime}
}
