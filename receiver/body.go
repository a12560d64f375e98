package receiver

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/perch/perch/scheme"
)

const (
	// smallBody is the most that a request reads without asking for room. Nearly
	// every webhook is smaller, so a flood of large ones holds none of those up.
	smallBody = 16 << 10
	// roomForBodies is shared by all larger requests in flight.
	roomForBodies = 64 << 20
	// roomPatience leaves time to store the event before a sender gives up.
	roomPatience = 5 * time.Second
	// maxQueued bounds those that wait for room, which cannot tell if their client has left.
	maxQueued = 256
)

var errNoRoom = errors.New("too many large requests are in flight")

// read returns the request with its exact bytes, and what to call when those are
// no longer held. It refuses what it can from the headers alone.
func (r *Receiver) read(c echo.Context, source Source) (request scheme.Request, release func(), err error) {
	req, release := c.Request(), func() {}
	if req.Method != http.MethodPost {
		c.Response().Header().Set("Allow", http.MethodPost)
		return request, release, errNotPost
	}
	encoding := strings.ToLower(strings.Join(req.Header.Values("Content-Encoding"), ","))
	zipped := encoding == "gzip" && source.Gzip
	if encoding != "" && encoding != "identity" && !zipped {
		return request, release, errEncoded
	}
	if req.ContentLength > source.MaxBody {
		return request, release, tooLarge(source.MaxBody)
	}

	from := http.MaxBytesReader(c.Response().Writer, req.Body, source.MaxBody)
	body, err := io.ReadAll(io.LimitReader(from, smallBody+1))
	if err == nil && (len(body) > smallBody || zipped) {
		most := source.MaxBody
		if req.ContentLength >= 0 {
			most = req.ContentLength
		}
		if zipped {
			most += source.MaxBody
		}
		if release, err = r.makeRoom(req.Context(), most); err != nil {
			return request, release, err
		}
		whole := bytes.NewBuffer(append(make([]byte, 0, max(req.ContentLength, smallBody)+bytes.MinRead), body...))
		_, err = whole.ReadFrom(from)
		body = whole.Bytes()
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return request, release, tooLarge(source.MaxBody)
	} else if err != nil {
		return request, release, errIncomplete
	}
	if request = (scheme.Request{Header: req.Header, Query: req.URL.RawQuery, Body: body, Now: time.Now()}); zipped {
		request.Compressed = body
		request.Body, err = inflate(body, source.MaxBody)
	}
	return request, release, err
}

func inflate(zipped []byte, limit int64) ([]byte, error) {
	from, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, errBadGzip
	}
	switch body, err := io.ReadAll(io.LimitReader(from, limit+1)); {
	case int64(len(body)) > limit:
		return nil, tooLarge(limit)
	case err != nil:
		return nil, errBadGzip
	default:
		return body, nil
	}
}

func (r *Receiver) makeRoom(ctx context.Context, size int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	defer r.queued.Add(-1)
	if size = min(size, roomForBodies); r.queued.Add(1) > maxQueued || r.room.Acquire(ctx, size) != nil {
		return func() {}, errNoRoom
	}
	return func() { r.room.Release(size) }, nil
}

func tooLarge(limit int64) *scheme.Refusal {
	return &scheme.Refusal{
		Status: http.StatusRequestEntityTooLarge, Reason: "too_large",
		Message: fmt.Sprintf("body is over %d bytes", limit),
		Cause:   fmt.Sprintf("the body is over the source's max_body of %d bytes", limit),
	}
}
