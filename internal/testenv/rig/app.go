package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/testenv"
)

// App is a destination that notes every call.
type App struct {
	URL string

	t     testing.TB
	mu    sync.Mutex
	calls []Call
}

// Call is one request to an [App].
type Call struct {
	// ID is the webhook-id, and Key the Idempotency-Key.
	ID, Key string
	// Path is escaped, as it was sent.
	Method, Path, Query, Body string
	Header                    http.Header
	At                        time.Time
}

// Answer replies to a call. Doing nothing is 200.
type Answer func(w http.ResponseWriter, r *http.Request, call Call)

// NewApp starts an app. A nil answer takes everything.
func NewApp(t testing.TB, answer Answer) *App {
	a := &App{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the caller was killed
		}
		call := Call{
			ID: r.Header.Get("Webhook-Id"), Key: r.Header.Get("Idempotency-Key"),
			Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery, Body: string(body), Header: r.Header, At: time.Now(),
		}
		a.mu.Lock()
		a.calls = append(a.calls, call)
		a.mu.Unlock()
		if answer != nil {
			answer(w, r, call)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	a.URL = server.URL
	return a
}

// Calls lists the calls to a path so far, or all of them if it is empty.
func (a *App) Calls(path string) []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.calls), func(c Call) bool { return path != "" && c.Path != path })
}

// Await waits for at least n calls to a path, or to any if it is empty.
func (a *App) Await(path string, n int) (calls []Call) {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		if calls = a.Calls(path); len(calls) < n {
			return fmt.Errorf("the app has had %d calls to %q, not %d", len(calls), path, n)
		}
		return nil
	})
	return calls
}
