package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// BenchmarkIdle measures the time of a first start, the memory in use when idle, and the latency of one event
// at a time.
func BenchmarkIdle(b *testing.B) {
	rig.Build(b, "cmd/perch") // Build first, so that compiling is not timed.
	app := newSink(b, 1)
	started := time.Now()
	p := startPerch(b, app, 1)
	testenv.Eventually(b, func() error { return p.Probe("/readyz") })
	b.ReportMetric(time.Since(started).Seconds(), "ready-s")
	time.Sleep(30 * time.Second)
	b.ReportMetric(p.Megabytes("VmRSS"), "idle-MB")

	var latencies []time.Duration
	for _, request := range signedRequests(101) {
		time.Sleep(100 * time.Millisecond)
		sent := sendLoad(b, p.URL, [][]byte{request})
		latencies = append(latencies, app.await(b, 1).Sub(sent.started))
	}
	b.ReportMetric(milliseconds(median(latencies)), "post-to-app-ms")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkDrain sends one burst of 100,000 events, and waits until all have reached the app. It then measures
// what keeping them costs: in disk space, in the finishing rate, and in the speed of a scan, the console and an erasure.
func BenchmarkDrain(b *testing.B) {
	const events = 100_000
	app := newSink(b, 1)
	p := startPerch(b, app, 1)
	b.ReportMetric(finishingRate(b, p, app, signedRequests(events)), "finished/s")
	b.ReportMetric(p.Megabytes("VmHWM"), "peak-MB")
	time.Sleep(5 * time.Second) // Let the last workflows close.
	p.Stop()

	b.ReportMetric(dataBytes(b, p)/events/1000, "disk-kB/event")
	b.ReportMetric(0, "ns/op")
	p.Start()
	time.Sleep(time.Minute) // Let Perch finish the check of its files that follows a start.
	measureWhere(b, p)
	measureGrowth(b, p, app, events)
	measurePages(b, p, app)
	measureErasure(b, p, app)
}

// finishingRate sends the requests, and returns the events finished per second. The time runs from
// the first request to the app's last call.
func finishingRate(b *testing.B, p *rig.Perch, app sink, requests [][]byte) float64 {
	sent := sendLoad(b, p.URL, requests)
	return float64(len(requests)) / app.await(b, len(requests)).Sub(sent.started).Seconds()
}

// measureGrowth compares the finishing rate of full, which holds the given number of events, with that of a Perch
// that holds 10,000. The two take turns, so that a machine whose speed drifts favours neither.
func measureGrowth(b *testing.B, full *rig.Perch, app sink, held int) {
	const smallHolds, eventsPerTurn, turns = 10_000, 1_500, 5
	small := startPerch(b, app, 1)
	finishingRate(b, small, app, signedRequests(smallHolds))
	unsent := signedRequests(held + eventsPerTurn*turns)[held:]
	var ratios []float64
	for requests := range slices.Chunk(unsent, eventsPerTurn) {
		fullRate := finishingRate(b, full, app, requests)
		smallRate := finishingRate(b, small, app, requests)
		ratios = append(ratios, fullRate/smallRate)
	}
	small.Stop()
	b.Logf("ratios: %.2f", ratios)
	b.ReportMetric(median(ratios), "rate-100k/10k")
}

// BenchmarkResume kills Perch ten times while events are arriving. It reports the longest time from a kill until
// every event sent so far was done.
func BenchmarkResume(b *testing.B) {
	app := rig.NewApp(b, nil)
	p := rig.New(b, "--forward", app.URL)
	p.Start()
	var longest time.Duration
	for kill := range 10 {
		var deliveries []rig.Delivery
		for i := range 100 {
			deliveries = append(deliveries, rig.Delivery{ID: fmt.Sprint(kill, "-", i), Body: `{"type":"t"}`})
		}
		var sending sync.WaitGroup
		before := len(app.Calls(""))
		sending.Go(func() { p.Stream(b.Context(), 4, deliveries) })
		app.Await("", before+5+4*kill) // Each kill comes later in its batch than the last.
		p.Kill()
		killed := time.Now()
		p.Start()
		sending.Wait()
		p.AwaitCount(plan.Done, 100*(kill+1))
		longest = max(longest, time.Since(killed))
	}
	b.ReportMetric(longest.Seconds(), "longest-resume-s")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkCases times "perch test" on cases whose handlers take up to three days of simulated time.
func BenchmarkCases(b *testing.B) {
	p := rig.New(b)
	for b.Loop() {
		p.Run("test", filepath.Join(testenv.Root(), "perchtest", "testdata", "cases.yaml"))
	}
}
