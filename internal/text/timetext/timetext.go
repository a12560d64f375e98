// Package timetext parses and formats durations and times in the forms that people type.
package timetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/perch/perch/internal/text"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// maxQuoted limits how many bytes of invalid input an error quotes.
const maxQuoted = 40

// maxDays is the most that [leadingDays] matches. A longer duration is written in hours.
const maxDays = 9999

// leadingDays matches a duration that begins with days. It captures the days and the rest.
var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// ParseDuration is like [time.ParseDuration], but also accepts days, as in "30d" or "1d12h".
// A negative duration is an error.
func ParseDuration(s string) (time.Duration, error) {
	rest := strings.TrimSpace(s)
	days := 0
	if m := leadingDays.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.Atoi(m[1]) // Up to four digits always fit.
		rest = "0s" + m[2]           // The "0s" keeps an empty rest valid.
	}
	d, err := time.ParseDuration(rest)
	d += time.Duration(days) * Day // An overflow makes d negative.
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 500ms, 30s, 15m, 2h or 3d", text.Clean(s, maxQuoted))
	}
	return d, nil
}

// ParseSignedDuration is like [ParseDuration], but also accepts a negative duration.
func ParseSignedDuration(s string) (time.Duration, error) {
	if length, isNegative := strings.CutPrefix(strings.TrimSpace(s), "-"); isNegative {
		d, err := ParseDuration(length)
		return -d, err
	}
	return ParseDuration(s)
}

// FormatDuration formats d in a form that [ParseDuration] accepts. It leaves out trailing
// units that are zero, as in "2h" for "2h0m0s", and uses days for a whole number of days.
func FormatDuration(d time.Duration) string {
	if d >= Day && d <= maxDays*Day && d%Day == 0 {
		return fmt.Sprintf("%dd", d/Day)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// ParseTime returns the start of what [ParsePeriod] gives in UTC.
func ParseTime(s string, now time.Time) (time.Time, error) {
	first, _, err := ParsePeriod(s, now, time.UTC)
	return first, err
}

// ParsePeriod returns the first and the last moment of a day, a minute or a second in the given zone, as in
// "2026-10-20" or "2026-10-20 09:30". An RFC 3339 time is one moment, and so is a duration, which means that long before now.
func ParsePeriod(s string, now time.Time, zone *time.Location) (first, last time.Time, err error) {
	written := strings.Replace(strings.TrimSpace(s), " ", "T", 1)
	if day, err := time.ParseInLocation(time.DateOnly, written, zone); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-time.Nanosecond), nil
	}
	lengths := map[string]time.Duration{"2006-01-02T15:04": time.Minute, "2006-01-02T15:04:05": time.Second, time.RFC3339Nano: time.Nanosecond}
	for layout, length := range lengths {
		if t, err := time.ParseInLocation(layout, written, zone); err == nil {
			return t, t.Add(length - time.Nanosecond), nil
		}
	}
	ago, err := ParseDuration(s)
	if err != nil {
		return first, last, fmt.Errorf("%q is not a time such as 2026-10-20 09:00 or 2026-10-20T09:00:00Z, a date, "+
			"or a duration before now such as 2h", text.Clean(s, maxQuoted))
	}
	return now.Add(-ago), now.Add(-ago), nil
}
