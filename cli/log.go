package cli

import (
	"context"
	"log/slog"
	"os"
	"slices"

	sdklog "go.temporal.io/sdk/log"
)

// newLogger writes to standard error. Both formats escape what they quote.
func newLogger(level, format string) *slog.Logger {
	var least slog.Level
	_ = least.UnmarshalText([]byte(level)) // the flag takes only level names
	options := &slog.HandlerOptions{Level: least, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch {
		case attr.Key == "WorkflowID":
			attr.Key = "event"
		case slices.Contains([]string{"Namespace", "WorkerID", "WorkflowType", "RunID", "BuildID"}, attr.Key):
			return slog.Attr{}
		}
		return attr
	}}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// sdkLogger shows the SDK's warnings and errors, and the rest only when debugging.
func sdkLogger(log *slog.Logger) sdklog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		log = slog.New(warningsOnly{log.Handler()})
	}
	return sdklog.NewStructuredLogger(log)
}

type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
