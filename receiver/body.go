package receiver

import (
	"bytes"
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
)

var errNoRoom = errors.New("too many large requests are in flight")

// readBody returns the request's exact bytes, and what to call when they are no
// longer held. It refuses what it can from the headers alone.
func (r *Receiver) readBody(c echo.Context, source Source) (body []byte, release func(), err error) {
	req, release := c.Request(), func() {}
	if req.Method != http.MethodPost {
		c.Response().Header().Set("Allow", http.MethodPost)
		return nil, release, errNotPost
	}
	for _, encoding := range req.Header.Values("Content-Encoding") {
		if encoding != "" && !strings.EqualFold(encoding, "identity") {
			return nil, release, errEncoded
		}
	}
	if req.ContentLength > source.MaxBody {
		return nil, release, tooLarge(source.MaxBody)
	}
	from, most := http.MaxBytesReader(c.Response().Writer, req.Body, source.MaxBody), source.MaxBody
	if req.ContentLength >= 0 {
		most = req.ContentLength
	}
	if body, err = io.ReadAll(io.LimitReader(from, smallBody+1)); err == nil && len(body) > smallBody {
		if release, err = r.makeRoom(req.Context(), most); err != nil {
			return nil, release, err
		}
		whole := bytes.NewBuffer(append(make([]byte, 0, max(req.ContentLength, smallBody)+bytes.MinRead), body...))
		_, err = whole.ReadFrom(from)
		body = whole.Bytes()
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, release, tooLarge(source.MaxBody)
	}
	if err != nil {
		return nil, release, errIncomplete
	}
	return body, release, nil
}

func (r *Receiver) makeRoom(ctx context.Context, size int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	if size = min(size, roomForBodies); r.room.Acquire(ctx, size) != nil {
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
