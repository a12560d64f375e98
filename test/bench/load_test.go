// Package bench measures the built binary. docs/performance.md has the commands.
package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perch/perch/internal/testenv/rig"
	"github.com/perch/perch/scheme"
)

// connections is how many connections the sender uses at once.
const connections = 32

func TestMain(m *testing.M) { rig.Main(m) }

// signedRequests returns the first n events of one seeded series, as the raw bytes of signed HTTP requests.
// Each has a 400-byte body, and is about a different recipient.
func signedRequests(n int) [][]byte { return signedSeries(0, n) }

// signedSeries is [signedRequests] for one of many series, which share no id and no recipient.
func signedSeries(series, n int) [][]byte {
	const bodySize, bodyEnd = 400, `"}}}`
	signer, _ := scheme.NewSigner(rig.Secret)
	random := rand.New(rand.NewPCG(1, 2+uint64(series)))
	now := time.Now()
	id := func(prefix string) string {
		return fmt.Sprintf("%s_%016x%010x", prefix, random.Uint64(), random.Uint64()>>24)
	}
	requests := make([][]byte, n)
	for i := range requests {
		body := fmt.Sprintf(`{"type":"email.delivered","timestamp":"2026-10-20T09:00:00Z","data":{`+
			`"workspace_id":%q,"email_id":%q,"recipient_id":%q,"recipient":"reader%06d@example.com",`+
			`"recipient_role":"to","tags":null,"broadcast_id":%q,"metadata":{"note":"`,
			id("ws"), id("em"), id("er"), series*n+i, id("eb"))
		body += strings.Repeat("x", bodySize-len(body)-len(bodyEnd)) + bodyEnd
		req := httptest.NewRequest(http.MethodPost, "http://localhost/webhooks/bird", strings.NewReader(body))
		_ = signer.Sign(req.Header, id("msg"), now, []byte(body))
		var raw bytes.Buffer
		_ = req.Write(&raw)
		requests[i] = raw.Bytes()
	}
	return requests
}

// loadResult is what the sender measured in one call of sendLoad.
type loadResult struct {
	started time.Time
	// perSecond is the rate at which requests were acknowledged.
	perSecond float64
	// p99 is the 99th percentile of the time until a request was acknowledged, including its retries.
	p99 time.Duration
	// refused counts the responses other than 204.
	refused int64
}

// sendLoad posts the requests, and retries each one until it gets a 204. A 4xx fails the benchmark. The requests
// are signed beforehand, so that the sender uses little CPU.
func sendLoad(b *testing.B, url string, requests [][]byte) loadResult {
	var claimed, refused atomic.Int64
	claimNext := func() int { return int(claimed.Add(1)) - 1 }
	latencies := make([]time.Duration, len(requests))
	var senders sync.WaitGroup
	started := time.Now()
	for range min(connections, len(requests)) {
		senders.Go(func() {
			conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				b.Error(err)
				return
			}
			defer conn.Close()
			responses := bufio.NewReader(conn)
			for i := claimNext(); i < len(requests); {
				sent := time.Now()
				_, _ = conn.Write(requests[i])
				resp, err := http.ReadResponse(responses, nil)
				if err != nil || resp.StatusCode/100 == 4 {
					b.Errorf("%v, %v", resp, err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				_ = resp.Body.Close()
				latencies[i] += time.Since(sent)
				if resp.StatusCode == http.StatusNoContent {
					i = claimNext()
				} else {
					refused.Add(1)
				}
			}
		})
	}
	senders.Wait()
	elapsed := time.Since(started)
	slices.Sort(latencies)
	return loadResult{
		started:   started,
		perSecond: float64(len(requests)) / elapsed.Seconds(),
		p99:       latencies[len(latencies)*99/100],
		refused:   refused.Load(),
	}
}

// sink is the app that the steps call. Step n calls the path /n, and gets a 200 at once. A call to /fail/STATUS
// gets that status.
type sink struct {
	url string
	// lastStepCalls receives the time of each call from the handler's last step.
	lastStepCalls chan time.Time
}

func newSink(b *testing.B, steps int) sink {
	// The channel has space for more events than any benchmark sends, so the app never blocks.
	s := sink{lastStepCalls: make(chan time.Time, 1<<18)}
	lastStepPath := fmt.Sprint("/", steps)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == lastStepPath {
			s.lastStepCalls <- time.Now()
			return
		}
		if status, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/fail/")); err == nil {
			w.WriteHeader(status)
		}
	}))
	b.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// await waits for n more events to reach their last step, and returns the time of the last call.
func (s sink) await(b *testing.B, n int) (last time.Time) {
	for range n {
		select {
		case last = <-s.lastStepCalls:
		case <-time.After(time.Minute):
			b.Fatal("the app has had no call for a minute")
		}
	}
	return last
}

// startPerch starts the binary with its default settings, and one handler of HTTP steps.
func startPerch(b *testing.B, app sink, steps int) *rig.Perch {
	return rig.Serve(b, configFor(app, steps))
}

// configFor returns a config with one handler, which calls the app once in each step. It ends inside "handlers",
// so that a caller can append another handler.
func configFor(app sink, steps int) string {
	config := "sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET}}\n"
	config += fmt.Sprintf("destinations: {app: {http: {url: %q}}}\n", app.url)
	config += "handlers:\n  h:\n    on: email.*\n    steps:\n"
	for step := range steps {
		config += fmt.Sprintf("    - {id: s%d, http: {to: app, path: /%[1]d}}\n", step+1)
	}
	return config
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
