// Package engine is what cli and embedded agree on. Neither imports the other,
// so a program can have the commands without linking Temporal's server.
package engine

import (
	"context"
	"log/slog"
	"time"
)

// Start runs a Temporal server in this process, and returns once it takes requests.
type Start func(context.Context, Options) (*Server, error)

// Options configure the server.
type Options struct {
	// Dir is the folder for its files. It must exist, and have no other user.
	Dir string
	// Listen is the gRPC address. It must be on loopback; port 0 picks a free one.
	Listen string
	// UIListen is the same for the Temporal UI. Empty means no UI.
	UIListen string
	// Codec, unless empty, is the URL at which the UI has payloads decoded.
	Codec string
	// Retention is how long a finished workflow, and so its id, is remembered.
	// Zero means 30 days; the least is an hour.
	Retention time.Duration
	// Logger gets the server's errors. Nil means [slog.Default].
	Logger *slog.Logger
}

// Server is a running server.
type Server struct {
	// Address is the host:port for clients.
	Address string
	// Namespace is ready for Perch's workflows.
	Namespace string
	// UI is the URL of the Temporal UI, if there is one.
	UI string
	// Stop ends the server and closes its files.
	Stop func() error
}
