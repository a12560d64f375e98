package receiver

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/perch/perch/scheme"
)

// read returns the request with its exact bytes. It refuses what it can from the headers alone.
func read(c echo.Context, source Source, held *share) (request scheme.Request, err error) {
	req := c.Request()
	if req.Method != http.MethodPost {
		c.Response().Header().Set("Allow", http.MethodPost)
		return request, errNotPost
	}
	encoding := strings.ToLower(strings.Join(req.Header.Values("Content-Encoding"), ","))
	zipped := encoding == "gzip" && source.Gzip
	if encoding != "" && encoding != "identity" && !zipped {
		return request, errEncoded
	}
	if req.ContentLength > source.MaxBody {
		return request, tooLarge(source.MaxBody)
	}
	readAll := func(from io.ReadCloser, broken error) ([]byte, error) {
		body, err := held.readAll(req.Context(), http.MaxBytesReader(c.Response().Writer, from, source.MaxBody))
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge(source.MaxBody)
		} else if err != nil && !errors.Is(err, errNoRoom) {
			return nil, broken
		}
		return body, err
	}

	body, err := readAll(req.Body, errIncomplete)
	if request = (scheme.Request{Header: req.Header, Query: req.URL.RawQuery, Body: body, Now: time.Now()}); err != nil || !zipped {
		return request, err
	}
	inflated, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return request, errBadGzip
	}
	request.Compressed = body
	request.Body, err = readAll(inflated, errBadGzip)
	return request, err
}

func tooLarge(limit int64) *scheme.Refusal {
	return &scheme.Refusal{
		Status: http.StatusRequestEntityTooLarge, Reason: "too_large",
		Message: fmt.Sprintf("body is over %d bytes", limit),
		Cause:   fmt.Sprintf("the body is over the source's max_body of %d bytes", limit),
	}
}
