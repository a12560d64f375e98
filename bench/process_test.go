package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// megabytes reads VmRSS, the memory in use, or VmHWM, its peak.
func megabytes(b *testing.B, p *rig.Perch, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		b.Skip("memory is measured on Linux only")
	}
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kib * 1024 / 1e6
}

// BenchmarkIdle is a first start, and then one event at a time.
func BenchmarkIdle(b *testing.B) {
	rig.Build(b, "cmd/perch")
	app, began := newSink(b, 1), time.Now()
	p := perch(b, app, 1)
	testenv.Eventually(b, func() error { return p.Probe("/readyz") })
	b.ReportMetric(time.Since(began).Seconds(), "ready-s")
	time.Sleep(30 * time.Second)
	b.ReportMetric(megabytes(b, p, "VmRSS"), "idle-MB")

	var took []time.Duration
	for _, request := range broadcast(101) {
		time.Sleep(100 * time.Millisecond)
		sent := fire(b, p.URL, [][]byte{request})
		took = append(took, app.await(b, 1).Sub(sent.began))
	}
	b.ReportMetric(milliseconds(median(took)), "post-to-app-ms")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkDrain sees one burst of 100,000 events through to the app, and then
// times the console's pages.
func BenchmarkDrain(b *testing.B) {
	const events, sample = 100_000, 5_000
	app := newSink(b, 1)
	p := perch(b, app, 1)
	sent := fire(b, p.URL, broadcast(events))
	times := map[int]time.Time{}
	for done := sample; done <= events; done += sample {
		times[done] = app.await(b, sample)
	}
	rateAt := func(done int) float64 { return sample / times[done].Sub(times[done-sample]).Seconds() }
	b.ReportMetric(events/times[events].Sub(sent.began).Seconds(), "finished/s")
	b.ReportMetric(rateAt(10_000), "at-10k/s")
	b.ReportMetric(rateAt(events), "at-100k/s")
	b.ReportMetric(megabytes(b, p, "VmHWM"), "peak-MB")
	time.Sleep(15 * time.Second) // for the last runs to close
	p.Stop()

	files, _ := filepath.Glob(filepath.Join(p.Dir, "perch-data", "*.db"))
	total := 0.0
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			total += float64(info.Size()) / events
			b.Logf("%s: %d bytes", info.Name(), info.Size())
		}
	}
	b.ReportMetric(total/1000, "disk-kB/event")
	b.ReportMetric(0, "ns/op")
	p.Start()
	measurePages(b, p, app)
}

// BenchmarkResume kills Perch ten times in mid-stream, and gives the longest
// time from a restart until all that it had acknowledged was done.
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
		app.Await("", before+5+4*kill)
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

// BenchmarkCases is "perch test" on cases whose handlers take up to three days.
func BenchmarkCases(b *testing.B) {
	p := rig.New(b)
	for b.Loop() {
		p.Run("test", filepath.Join(testenv.Root(), "perchtest", "testdata", "cases.yaml"))
	}
}
