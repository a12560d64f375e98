package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

var release = flag.String("release", rig.Release, "the `commit` that BenchmarkAgainstRelease compares this tree with")

// workload is one measurement that BenchmarkAgainstRelease takes of each binary.
type workload struct {
	name   string
	events int
	// steps is the number of HTTP steps in the handler.
	steps int
	// hasSibling adds a second handler with one step.
	hasSibling bool
	// acceptOnly ends the measurement at the last acknowledgement, instead of at the app's last call.
	acceptOnly bool
}

var workloads = []workload{
	{name: "burst", events: 50_000, steps: 1, acceptOnly: true},
	{name: "1-step", events: 3_000, steps: 1},
	{name: "2-handlers", events: 1_500, steps: 1, hasSibling: true},
	{name: "3-steps", events: 1_200, steps: 3},
}

// BenchmarkAgainstRelease compares this tree's binary with the binary of the commit that -release names.
// The two take turns to go first, so that a machine whose speed drifts favours neither. Every measurement
// starts on fresh files. A ratio above 1 means that this tree is faster.
func BenchmarkAgainstRelease(b *testing.B) {
	programs := map[string]string{
		"current": rig.Build(b, "cmd/perch"),
		"release": rig.BuildRelease(b, *release),
	}
	// rates holds one rate for each round, by workload and then by binary.
	rates := map[string]map[string][]float64{}
	for _, w := range workloads {
		rates[w.name] = map[string][]float64{}
	}

	order := []string{"current", "release"}
	for round := range *rounds {
		for _, w := range workloads {
			for _, binary := range order {
				b.Run(fmt.Sprintf("%s/%s/%d", w.name, binary, round+1), func(b *testing.B) {
					rate := w.measure(b, programs[binary])
					rates[w.name][binary] = append(rates[w.name][binary], rate)
				})
			}
		}
		slices.Reverse(order)
	}

	for _, w := range workloads {
		label := "finishing " + w.name
		if w.acceptOnly {
			label = "accepting " + w.name
		}
		printRatio(label, rates[w.name], "current", "release")
	}
}

// measure runs the workload on a new process of the given program. It reports the rate, in events a second,
// and returns it.
func (w workload) measure(b *testing.B, program string) float64 {
	app := newSink(b, w.steps)
	p := rig.New(b)
	p.Program = program
	config := configFor(app, w.steps)
	calls := w.events
	if w.hasSibling {
		config += "  sibling: {on: email.*, steps: [{id: s1, http: {to: app, path: /1}}]}\n"
		calls *= 2
	}
	p.Write("perch.yaml", config)
	p.Start()
	testenv.Eventually(b, func() error { return p.Probe("/readyz") })

	requests := signedRequests(w.events)
	b.ReportMetric(0, "ns/op")
	// On a shared machine, processor time varies less than a rate does.
	cpuBefore := cpuSeconds(b, p.PID())
	defer func() { b.ReportMetric(1000*(cpuSeconds(b, p.PID())-cpuBefore)/float64(w.events), "cpu-ms/event") }()
	if w.acceptOnly {
		sent := sendLoad(b, p.URL, requests)
		b.ReportMetric(sent.perSecond, "accepted/s")
		b.ReportMetric(milliseconds(sent.p99), "p99-ms")
		b.ReportMetric(float64(sent.refused), "refused")
		return sent.perSecond
	}
	sent := sendLoad(b, p.URL, requests)
	rate := float64(w.events) / app.await(b, calls).Sub(sent.started).Seconds()
	b.ReportMetric(rate, "finished/s")
	return rate
}
