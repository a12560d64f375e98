package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv/rig"
)

// This test is not parallel, because it keeps the processor busy by itself.
func TestManyOfGitHubsLargestBodiesAtOnce(t *testing.T) {
	const pushes = 12
	body := `{"ref":"main","log":"` + strings.Repeat("lopez ", (25<<20-30)/6) + `"}`
	var received sync.Map
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		digest := sha256.New()
		_, _ = io.Copy(digest, r.Body)
		received.Store(r.Header.Get("Webhook-Id")+r.URL.Path, fmt.Sprintf("%x", digest.Sum(nil)))
	}))
	t.Cleanup(app.Close)
	p := rig.Serve(t, `
sources: {github: {scheme: github, secrets: [env:GITHUB_SECRET]}}
destinations: {app: {http: {url: env:APP_URL}}}
handlers:
  push: {on: push, if: event.data.ref == 'main', steps: [{id: post, http: {to: app, path: "/${{ event.data.ref }}"}}]}
`, "GITHUB_SECRET=secret", "APP_URL="+app.URL, "PERCH_ENCRYPTION_KEY="+keyA)

	signed := signAs(t, "github", "secret", event.Event{Type: "push", Body: []byte(body)}).Header
	var sending sync.WaitGroup
	for i := range pushes {
		sending.Go(func() {
			header := signed.Clone()
			header.Set("X-GitHub-Delivery", fmt.Sprint(i))
			for t.Context().Err() == nil && postTo(p, "github", header, body) != "204" {
				time.Sleep(time.Second)
			}
		})
	}
	p.AwaitCount(plan.Done, pushes)
	sending.Wait()
	peak := p.Megabytes("VmHWM")
	t.Logf("at most %.0f MB", peak)
	equal(t, "memory stayed under 1.5 GB", peak < 1500, true)
	for i := range pushes {
		digest, _ := received.Load(fmt.Sprintf("%d/main", i))
		equal(t, "the digest of what the app got", digest, any(fmt.Sprintf("%x", sha256.Sum256([]byte(body)))))
	}

	equal(t, "the history is small", len(rawHistory(t, p, "github:0")) < 20_000, true)
	equal(t, "the body is shown whole", p.Run("events", "show", "github:0", "--body") == body, true)
	p.Run("events", "replay", "github:0", "--handler", "push")
	p.AwaitCount(plan.Done, pushes+1)
	tooLarge := postTo(p, "github", http.Header{"Expect": {"100-continue"}}, body+strings.Repeat(" ", 100))
	equal(t, "the response to a larger body", tooLarge[:3], "413")
	files, _ := filepath.Glob(filepath.Join(p.Dir, "perch-data", "*.db*"))
	for _, file := range files {
		equal(t, "the name in "+filepath.Base(file), strings.Contains(readFile(t, file), "lopez"), false)
	}
}
