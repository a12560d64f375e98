package receiver

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"

	"github.com/perch/perch/scheme"
)

var (
	errNoSuchSource = &scheme.Refusal{
		Status: http.StatusNotFound, Reason: "unknown_source", Message: "no such source",
		Cause: "the path names no configured source: check the URL that the sender was given",
	}
	errNotPost = &scheme.Refusal{
		Status: http.StatusMethodNotAllowed, Reason: "not_post", Message: "webhooks must be POSTed",
		Cause: "the method is not POST: a redirect in front of Perch can turn POST into GET",
	}
	errEncoded = &scheme.Refusal{
		Status: http.StatusUnsupportedMediaType, Reason: "content_encoding", Message: "content encoding is not supported",
		Cause: "the request has a Content-Encoding: turn compression off at the sender or proxy, or give the source `gzip: true`",
	}
	errBadGzip = &scheme.Refusal{
		Status: http.StatusBadRequest, Reason: "bad_gzip", Message: "body is not valid gzip",
		Cause: "the body is not valid gzip: a proxy may have inflated it and left the header",
	}
	errIncomplete = &scheme.Refusal{
		Status: http.StatusRequestTimeout, Reason: "incomplete_body", Message: "body did not arrive whole",
		Cause: "the client was too slow or hung up before the end of the body",
	}
)

// refuse answers with a short reason and logs the likely cause. Whatever is
// not a [scheme.Refusal] is our own fault, and asks the sender to try again.
func (r *Receiver) refuse(c echo.Context, source string, err error) error {
	refusal, theirs := errors.AsType[*scheme.Refusal](err)
	if !theirs {
		refusal = &scheme.Refusal{Status: http.StatusServiceUnavailable, Reason: "not_stored", Message: "could not store the event; try again", Cause: err.Error()}
		c.Response().Header().Set("Retry-After", "5")
	}
	r.observe(Outcome{Source: source, Result: Refused, Refusal: refusal, Remote: c.Request().RemoteAddr})
	r.refusals.record(source, c.Request().RemoteAddr, refusal)
	return c.String(refusal.Status, refusal.Message+"\n")
}

// refusalLog limits lines for each source and reason separately, so that a
// flood of forgeries neither fills the disk nor hides a wrong clock.
type refusalLog struct {
	log   *slog.Logger
	mu    sync.Mutex
	kinds map[refusalKind]*refusalQuota
}

type refusalKind struct{ source, reason string }

type refusalQuota struct {
	limiter  *rate.Limiter
	unlogged int
}

func newRefusalLog(log *slog.Logger) *refusalLog {
	return &refusalLog{log: log, kinds: map[refusalKind]*refusalQuota{}}
}

func (l *refusalLog) record(source, remote string, refusal *scheme.Refusal) {
	unlogged, allowed := l.allow(refusalKind{source, refusal.Reason})
	if !allowed {
		return
	}
	level := slog.LevelWarn
	if refusal.Status >= http.StatusInternalServerError {
		level = slog.LevelError
	}
	line := l.log.With("source", source, "status", refusal.Status, "reason", refusal.Reason, "cause", refusal.Cause, "remote", remote)
	if unlogged > 0 {
		line = line.With("similar_not_logged", unlogged)
	}
	line.Log(context.Background(), level, "webhook refused")
}

func (l *refusalLog) allow(kind refusalKind) (unlogged int, allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	quota := l.kinds[kind]
	if quota == nil {
		quota = &refusalQuota{limiter: rate.NewLimiter(rate.Every(10*time.Second), 5)}
		l.kinds[kind] = quota
	}
	if !quota.limiter.Allow() {
		quota.unlogged++
		return 0, false
	}
	unlogged, quota.unlogged = quota.unlogged, 0
	return unlogged, true
}
