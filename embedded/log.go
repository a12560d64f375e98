package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/server/common/log/tag"
	"golang.org/x/time/rate"

	"github.com/perch/perch/internal/text"
)

// logger passes the server's errors on, a few at a time. Its lesser messages
// are about running a cluster, and appear only at debug level.
type logger struct {
	log   *slog.Logger
	limit *rate.Limiter
	muted atomic.Bool
}

func newLogger(log *slog.Logger) *logger {
	return &logger{log: log, limit: rate.NewLimiter(rate.Every(5*time.Second), 10)}
}

func (l *logger) mute() { l.muted.Store(true) }

func (*logger) Debug(string, ...tag.Tag) {}
func (*logger) Info(string, ...tag.Tag)  {}

func (l *logger) Warn(msg string, tags ...tag.Tag)   { l.write(slog.LevelDebug, msg, tags) }
func (l *logger) DPanic(msg string, tags ...tag.Tag) { l.Error(msg, tags...) }

func (l *logger) Error(msg string, tags ...tag.Tag) {
	if !l.muted.Load() && !isAboutCancellation(tags) && l.limit.Allow() {
		l.write(slog.LevelError, msg, tags)
	}
}

func (l *logger) Panic(msg string, tags ...tag.Tag) {
	l.write(slog.LevelError, msg, tags)
	panic(msg)
}

func (l *logger) Fatal(msg string, tags ...tag.Tag) {
	l.write(slog.LevelError, msg, tags)
	os.Exit(1) // the server counts on this not returning
}

func (l *logger) write(level slog.Level, msg string, tags []tag.Tag) {
	if !l.log.Enabled(context.Background(), level) {
		return
	}
	attrs := []slog.Attr{slog.String("message", msg)}
	for _, t := range tags {
		if key := t.Key(); key == "error" || key == "operation" || key == "workflow-id" {
			attrs = append(attrs, slog.String(key, text.Clean(fmt.Sprint(t.Value()), 500)))
		}
	}
	l.log.LogAttrs(context.Background(), level, "embedded Temporal", attrs...)
}

// isAboutCancellation recognises a caller that hung up, as pollers do.
func isAboutCancellation(tags []tag.Tag) bool {
	for _, t := range tags {
		if t.Key() == "error" && strings.Contains(fmt.Sprint(t.Value()), context.Canceled.Error()) {
			return true
		}
	}
	return false
}
