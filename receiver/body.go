package receiver

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/perch/perch/scheme"
)

// readBody returns the request's exact bytes. It refuses what it can from the
// headers alone, and never holds more than limit bytes.
func readBody(c echo.Context, limit int64) ([]byte, error) {
	req := c.Request()
	if req.Method != http.MethodPost {
		c.Response().Header().Set("Allow", http.MethodPost)
		return nil, errNotPost
	}
	for _, encoding := range req.Header.Values("Content-Encoding") {
		if encoding != "" && !strings.EqualFold(encoding, "identity") {
			return nil, errEncoded
		}
	}
	if req.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.Response().Writer, req.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	}
	if err != nil {
		return nil, errIncomplete
	}
	return body, nil
}

func tooLarge(limit int64) *scheme.Refusal {
	return &scheme.Refusal{
		Status: http.StatusRequestEntityTooLarge, Reason: "too_large",
		Message: fmt.Sprintf("body is over %d bytes", limit),
		Cause:   fmt.Sprintf("the body is over the source's max_body of %d bytes", limit),
	}
}
