package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perch/perch/internal/testenv/rig"
)

const bulkGroupSize = 500

// startBulk starts a Perch whose source has bulk, and whose handler posts the bodies of 500 events in each call.
func startBulk(b *testing.B, app sink) *rig.Perch {
	p := rig.Serve(b, fmt.Sprintf(`
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, bulk: true}}
destinations: {app: {http: {url: %q}}}
handlers:
  h:
    on: email.*
    batch: {size: %d, wait: 10m}
    steps: [{id: s1, http: {to: app, path: /1, json: "${{ events.map(e, e.body) }}"}}]`, app.url, bulkGroupSize))
	time.Sleep(6 * time.Second) // No group closes in a process's first five seconds.
	return p
}

// BenchmarkBulkMillion sends a million events in bulk, and reports the rate of each tenth.
func BenchmarkBulkMillion(b *testing.B) {
	const events, tenth = 1_000_000, 100_000
	app := newSink(b, 1)
	p := startBulk(b, app)
	// A signature is valid for five minutes, so each tenth is signed just before it is sent.
	sent := sendLoad(b, p.URL, signedSeries(0, tenth))
	for series := 1; series < events/tenth; series++ {
		sent.refused += sendLoad(b, p.URL, signedSeries(series, tenth)).refused
	}
	accepting := time.Since(sent.started)

	var rates []float64
	last := sent.started
	for range events / tenth {
		ended := app.await(b, tenth/bulkGroupSize)
		rates = append(rates, tenth/ended.Sub(last).Seconds())
		last = ended
	}
	b.Logf("the tenths finished at %.0f a second; accepting took %.0f s", rates, accepting.Seconds())
	b.ReportMetric(events/last.Sub(sent.started).Seconds(), "finished/s")
	b.ReportMetric(rates[len(rates)-1]/rates[0], "last/first")
	b.ReportMetric(rates[len(rates)-1]/slices.Max(rates), "last/fastest")
	b.ReportMetric(float64(sent.refused), "refused")
	b.ReportMetric(p.Megabytes("VmHWM"), "peak-MB")

	time.Sleep(10 * time.Second) // Let the delivery report catch up.
	timePages(b, p, map[string][]string{
		"events":          {"/events"},
		"events-type":     {"/events?type=email.delivered"},
		"events-no-match": {"/events?type=sms.sent"},
		"search":          {"/resources?q=reader000007@example.com"},
		"overview":        {"/overview?span=1d", "/info"},
	})
	p.Stop()
	b.ReportMetric(dataBytes(b, p)/events/1000, "disk-kB/event")
	b.ReportMetric(0, "ns/op")
}

// dataBytes returns the size of the databases of a Perch that has stopped.
func dataBytes(b *testing.B, p *rig.Perch) (total float64) {
	files, _ := filepath.Glob(filepath.Join(p.Dir, "perch-data", "*.db"))
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			total += float64(info.Size())
			b.Logf("%s: %d bytes", info.Name(), info.Size())
		}
	}
	return total
}

// BenchmarkUrgent times 200 single events on their way to the app, behind a burst of 100,000. They are
// sent five a second, from the moment that the burst begins.
func BenchmarkUrgent(b *testing.B) {
	const burst, urgent = 100_000, 200
	const otherType = `{"type":"sms.failed","data":{"sms_id":"sms_%d","urgent":true}}`
	const otherTenant = `{"type":"email.delivered","data":{"email_id":"em_%d","broadcast_id":"eb_1","tenant":"small","urgent":true}}`
	const plain = `steps: [{id: s1, http: {to: app, path: /1}}]`
	const batched = `batch: {size: 500, wait: 10s}, steps: [{id: s1, http: {to: app, path: /1, json: "${{ events.map(e, e.body) }}"}}]`
	for _, c := range []struct{ name, source, destination, handler, body string }{
		{name: "type", handler: plain, body: otherType},
		{name: "tenant", source: `fair_by: "event.data.?tenant.orValue('large')"`, handler: plain, body: otherTenant},
		{name: "tenant-rate", source: `fair_by: "event.data.?tenant.orValue('large')"`, destination: "rate: 20/s", handler: plain, body: otherTenant},
		{name: "type-bulk", source: "bulk: true", handler: batched, body: otherType},
	} {
		b.Run(c.name, func(b *testing.B) {
			app := newSink(b, 1)
			p := rig.Serve(b, fmt.Sprintf(`
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, %s}}
destinations: {app: {http: {url: %q}, %s}}
handlers:
  broadcast: {on: email.*, if: "!has(event.data.urgent)", %s}
  urgent: {on: [email.*, sms.*], if: has(event.data.urgent), steps: [{id: s1, http: {to: app, path: /1}}]}`,
				c.source, app.url, c.destination, strings.Replace(c.handler, "/1", "/other", 1)))
			requests := signedRequests(burst)
			var bursting sync.WaitGroup
			bursting.Go(func() { sendLoad(b, p.URL, requests) })

			var delays []time.Duration
			for i := range urgent {
				sent := time.Now()
				p.Send(fmt.Sprint("urgent_", i), fmt.Sprintf(c.body, i))
				delays = append(delays, app.await(b, 1).Sub(sent))
				time.Sleep(200*time.Millisecond - time.Since(sent))
			}
			bursting.Wait()
			slices.Sort(delays)
			b.ReportMetric(milliseconds(median(delays)), "median-ms")
			b.ReportMetric(milliseconds(delays[urgent*99/100]), "p99-ms")
			b.ReportMetric(float64(p.Overview().Backlog.Depth), "still-waiting")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkOutage sends 10,000 events over five minutes, while the app answers 503.
func BenchmarkOutage(b *testing.B) {
	const events, bursts, outage = 10_000, 50, 5 * time.Minute
	var isUp atomic.Bool
	var refused atomic.Int64
	handled := make(chan rig.Call, 2*events)
	app := rig.NewApp(b, func(w http.ResponseWriter, _ *http.Request, call rig.Call) {
		if isUp.Load() {
			handled <- call
			return
		}
		refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	p := startPerch(b, sink{url: app.URL}, 1)
	for series := range bursts {
		began := time.Now()
		sendLoad(b, p.URL, signedSeries(series, events/bursts))
		time.Sleep(outage/bursts - time.Since(began))
	}

	isUp.Store(true)
	returned := time.Now()
	ids := map[string]bool{}
	for calls := 1; len(ids) < events; calls++ {
		select {
		case call := <-handled:
			ids[call.ID] = true
		case <-time.After(10 * time.Minute):
			b.Fatalf("only %d events have reached the app", len(ids))
		}
		if calls == 100 {
			b.ReportMetric(time.Since(returned).Seconds(), "s/first-100")
		}
		b.ReportMetric(float64(calls-len(ids)), "doubled")
	}
	b.ReportMetric(time.Since(returned).Seconds(), "s/all")
	b.ReportMetric(float64(refused.Load()), "calls-while-down")
	b.ReportMetric(p.Megabytes("VmHWM"), "peak-MB")
	b.ReportMetric(0, "ns/op")
}
