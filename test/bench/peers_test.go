package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

var rounds = flag.Int("rounds", 3, "how many times the Peers and AgainstRelease benchmarks repeat each measurement")

// candidate is one row of the comparison.
type candidate struct {
	name string
	// kind is "perch", "bulk" for a Perch that makes one call for 500 events, or a value of the peers program's -kind flag.
	kind string
	// events is how many events to send. Slower candidates get fewer.
	events int
	// steps is the number of HTTP steps. Zero means that only accepting is measured.
	steps int
}

var candidates = []candidate{
	{name: "ceiling", kind: "ceiling", events: 100_000},
	{name: "inbox", kind: "inbox", events: 20_000},
	{name: "river", kind: "river", events: 100_000, steps: 1},
	{name: "plain-1", kind: "plain", events: 500, steps: 1},
	{name: "plain-3", kind: "plain", events: 300, steps: 3},
	{name: "perch-burst", kind: "perch", events: 100_000},
	{name: "perch-1", kind: "perch", events: 5_000, steps: 1},
	{name: "perch-bulk", kind: "bulk", events: 100_000, steps: 1},
	{name: "perch-3", kind: "perch", events: 2_000, steps: 3},
}

// BenchmarkPeers runs Perch and its peers one after another, each on fresh files.
func BenchmarkPeers(b *testing.B) {
	// These hold one rate for each round, by the candidate's name.
	accepted := map[string][]float64{}
	finished := map[string][]float64{}
	for round := range *rounds {
		for _, c := range candidates {
			b.Run(fmt.Sprint(c.name, "/", round+1), func(b *testing.B) {
				app := newSink(b, max(c.steps, 1))
				sent := sendLoad(b, c.start(b, app), signedRequests(c.events))
				accepted[c.name] = append(accepted[c.name], sent.perSecond)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(sent.perSecond, "accepted/s")
				b.ReportMetric(milliseconds(sent.p99), "p99-ms")
				b.ReportMetric(float64(sent.refused), "refused")
				if c.steps > 0 {
					rate := float64(c.events) / app.await(b, c.calls()).Sub(sent.started).Seconds()
					finished[c.name] = append(finished[c.name], rate)
					b.ReportMetric(rate, "finished/s")
				}
			})
		}
	}
	printRatio("accepting", accepted, "perch-burst", "inbox")
	printRatio("accepting", accepted, "perch-burst", "river")
	printRatio("accepting", accepted, "perch-burst", "ceiling")
	printRatio("finishing", finished, "perch-1", "plain-1")
	printRatio("finishing", finished, "perch-3", "plain-3")
	printRatio("finishing", finished, "perch-1", "river")
	printRatio("finishing", finished, "perch-bulk", "river")
}

// printRatio prints the median rates of two candidates, and the median of their ratios in each round. It prints
// nothing if either of them was not run.
func printRatio(what string, rates map[string][]float64, ours, theirs string) {
	var ratios []float64
	for round := range min(len(rates[ours]), len(rates[theirs])) {
		ratios = append(ratios, rates[ours][round]/rates[theirs][round])
	}
	if len(ratios) == 0 {
		return
	}
	fmt.Printf("%s: %-11s %6.0f/s, %-7s %6.0f/s, ratio %5.2f (medians of %d)\n",
		what, ours, median(rates[ours]), theirs, median(rates[theirs]), median(ratios), len(ratios))
}

// calls returns how many calls the candidate's last step makes.
func (c candidate) calls() int {
	if c.kind == "bulk" {
		return c.events / bulkGroupSize
	}
	return c.events
}

// start starts the candidate and any server that it needs, and returns the URL that takes its webhooks.
func (c candidate) start(b *testing.B, app sink) (url string) {
	backend := filepath.Join(b.TempDir(), "inbox.db")
	switch c.kind {
	case "perch":
		return startPerch(b, app, max(c.steps, 1)).URL
	case "bulk":
		return startBulk(b, app).URL
	case "river":
		backend = testenv.Postgres(b).URL
	case "plain":
		backend = testenv.Temporal(b).Address
	}
	program := rig.Build(b, "test/bench/peers")
	address := testenv.Address()
	url = "http://" + address
	command := func() *exec.Cmd {
		cmd := exec.Command(program,
			"-kind", c.kind, "-listen", address, "-backend", backend, "-app", app.url, "-steps", fmt.Sprint(c.steps))
		cmd.Env = []string{"SECRET=" + rig.Secret}
		return cmd
	}
	// A request with the wrong secret shows that the peer is serving, and stores nothing.
	wrongSecret := rig.NewSender(b, url, "whsec_b3RoZXI=")
	ready := func() error {
		if status := wrongSecret.Post(rig.Delivery{ID: "ready"}); status != http.StatusUnauthorized {
			return fmt.Errorf("the peer responded with %d", status)
		}
		return nil
	}
	testenv.NewProcess(b, command, ready).Start()
	return url
}
