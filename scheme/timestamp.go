package scheme

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"
)

// defaultTolerance is how far a signature's timestamp may be from the local
// clock, in either direction.
const defaultTolerance = 5 * time.Minute

var errBadTimestamp = unauthorized(
	"bad_timestamp", "invalid timestamp", "the timestamp header is not a whole number of seconds")

// ParseTime parses an RFC 3339 time and returns it in UTC. It returns the zero
// time for any other text, and for a year outside 1970 to 9999.
func ParseTime(s string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		return time.Time{}
	}
	t = t.UTC()
	if t.Year() < 1970 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// parseAnyTime is like [ParseTime], but it also accepts Unix time in seconds,
// which may have a fraction, or in milliseconds. A time that has no zone is in UTC.
func parseAnyTime(s string) time.Time {
	// A number below maxSeconds is read as seconds, and any other as milliseconds.
	// The boundary is the year 5138 in seconds, and the year 1973 in milliseconds.
	const (
		maxSeconds      = 1e11
		maxMilliseconds = 1000 * maxSeconds
	)
	number, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return cmp.Or(ParseTime(s), ParseTime(s+"Z"))
	}
	switch {
	case number > 0 && number < maxSeconds:
		return time.UnixMicro(int64(math.Round(number * 1e6))).UTC()
	case number >= maxSeconds && number < maxMilliseconds:
		return time.UnixMilli(int64(number)).UTC()
	default:
		return time.Time{}
	}
}

// formatUnixSeconds formats t as a whole number of Unix seconds.
func formatUnixSeconds(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

// formatUnixMilliseconds formats t as a whole number of Unix milliseconds.
func formatUnixMilliseconds(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

// formatRFC3339 formats t in UTC, with any fraction of a second.
func formatRFC3339(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// checkTimestampText is like [checkTimestamp], for a timestamp in any format that
// [parseAnyTime] accepts.
func checkTimestampText(timestamp string, now time.Time, tolerance time.Duration) error {
	signedAt := parseAnyTime(timestamp)
	if signedAt.IsZero() {
		return unauthorized("bad_timestamp", "invalid timestamp", "the timestamp is not in Unix seconds, Unix milliseconds or RFC 3339")
	}
	return checkTimestamp(signedAt.Unix(), now, tolerance)
}

// checkTimestamp returns a [*Refusal] if a timestamp, in Unix seconds, differs
// from now by more than the tolerance.
//
// Call it after the signature has been verified, so that the log blames a clock
// only for requests that really come from the sender.
func checkTimestamp(timestamp int64, now time.Time, tolerance time.Duration) error {
	// Clamping keeps an extreme timestamp from overflowing the subtraction.
	const centurySeconds = 100 * 365 * 24 * 3600
	clamped := min(max(timestamp, -centurySeconds), now.Unix()+centurySeconds)
	skew := time.Unix(clamped, 0).Sub(now).Round(time.Second)
	if skew.Abs() <= tolerance {
		return nil
	}

	var cause string
	switch {
	case time.UnixMilli(timestamp).Sub(now).Abs() <= tolerance:
		cause = "the timestamp is in milliseconds; it must be in seconds"
	case skew < 0:
		cause = fmt.Sprintf("the timestamp is %v behind our clock: the request is old, or a clock is wrong", -skew)
	default:
		cause = fmt.Sprintf("the timestamp is %v ahead of our clock: a clock is wrong", skew)
	}
	minutes := strconv.FormatFloat(tolerance.Minutes(), 'g', 4, 64)
	return unauthorized("clock_skew", "timestamp is more than "+minutes+" minutes off", cause)
}
