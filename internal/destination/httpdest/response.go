package httpdest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/bird"
	"github.com/perch/perch/internal/step"
	"github.com/perch/perch/internal/text"
	"github.com/perch/perch/internal/text/timetext"
)

func isSuccess(request step.Request, status int) bool {
	if slices.Contains(request.Accept, status) {
		return true
	}
	return status/100 == 2 && !slices.Contains(request.RetryOn, status)
}

// isRetryable is the one place that decides whether a status deserves a retry.
func isRetryable(request step.Request, status int) bool {
	if request.Forward != nil {
		return true // The app was written for a sender that retries any failure.
	}
	switch status {
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return status >= http.StatusInternalServerError || slices.Contains(request.RetryOn, status)
}

// outageStatuses are the answers of a service that is down, or of a proxy in front of one.
var outageStatuses = []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// responseError describes a response that is not a success.
func (s Sender) responseError(d *config.Destination, request step.Request, response *step.Response, sentAt time.Time) error {
	failure := &step.Error{
		Status:     response.Status,
		Permanent:  !isRetryable(request, response.Status),
		IsOutage:   slices.Contains(outageStatuses, response.Status),
		RetryAfter: retryAfter(response.Header, time.Now()),
	}
	if d.OAuth2 != nil && response.Status == http.StatusUnauthorized {
		failure.TokenRefusedAt = sentAt
	}
	// Secrets are masked before the body is shortened, which could cut one in half.
	body := s.Config.Redact(string(response.Body))
	if d.Kind == config.Bird {
		bird.ClassifyResponse(failure, response.Header, []byte(body))
		return failure
	}

	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", d.Name, response.Status, http.StatusText(response.Status)))
	body = strings.Join(strings.Fields(body), " ")
	switch {
	case response.Status/100 == 3:
		message += "; redirects are not followed, so give the destination its final URL"
	case body != "":
		message += ": " + text.Clean(body, 300)
	}
	failure.Err = errors.New(message)
	return failure
}

// retryAfter reads the Retry-After header, as seconds or as a date. The result is at most a year.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const longest = 365 * timetext.Day
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), longest)
	}
	return 0
}
