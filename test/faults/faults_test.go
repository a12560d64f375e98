//go:build linux

package faults

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the events, their order, and the order and length of the faults")
	eventCount = flag.Int("events", 300, "how many distinct events to send")
	faultCount = flag.Int("faults", 10, "how many faults to inject; each kind comes once before any comes twice")
)

// maxBacklog is the most events that may be unhandled when the next fault starts. Without a limit the sender
// would run far ahead, and the faults would hit only the receiver and not the handlers.
const maxBacklog = 600

func TestMain(m *testing.M) { rig.Main(m) }

func TestFaults(t *testing.T) {
	topologies := map[string]func(*deployment){
		"embedded": (*deployment).startEmbedded,
		"cluster":  (*deployment).startCluster,
		// A short run of "embedded" has only some of the faults, so this one makes sure of the rarest.
		"files": func(d *deployment) {
			d.startEmbedded()
			d.faults = slices.DeleteFunc(d.faults, func(f fault) bool {
				return !strings.HasPrefix(f.name, fileFault) && !slices.Contains([]string{renameFault, backlogFault, erasureFault}, f.name)
			})
		},
	}
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t)
			d.template += flowHandlers + jobHandlers
			d.addFault(erasureFault, d.eraseSomeone)
			d.isBulk = name != "files"
			start(d)
			s := newScenario(d.random, *eventCount, true)
			stopStreams := d.startFlowStreams()
			stopJobs := d.startJobs()
			d.sendWithFaults(s, *faultCount)
			jobs := stopJobs()
			d.verifyFlow(stopStreams()).report(t)
			d.verifyErasures().report(t)
			d.verify(s).report(t)
			d.verifyJobs(jobs).report(t)
		})
	}
}

// sendWithFaults splits the scenario into one batch for each fault, and injects a fault while each batch is
// being sent.
func (d *deployment) sendWithFaults(s scenario, faults int) {
	var upcoming []fault
	sent := map[string]bool{}    // ids of genuine events
	injected := map[string]int{} // counts, by the fault's name
	for i := range faults {
		if len(upcoming) == 0 {
			upcoming = d.shuffledFaults()
		}
		f := upcoming[0]
		upcoming = upcoming[1:]
		injected[f.name]++

		batch := s.deliveries[i*len(s.deliveries)/faults : (i+1)*len(s.deliveries)/faults]
		delay := d.randomMilliseconds(300, 1000)
		duration := d.randomMilliseconds(500, 2500)
		d.sender.send(batch, delay+duration)
		time.Sleep(delay)
		now := time.Now().Format(time.TimeOnly)
		d.t.Logf("%s  fault %d, with %d handled: %s", now, i+1, d.app.handledCount(), f.name)
		undo := f.inject()
		time.Sleep(duration)
		undo()

		for _, delivery := range batch {
			if delivery.forgery == genuine {
				sent[delivery.id] = true
			}
		}
		d.await(func() error {
			if backlog := len(sent) - d.app.handledCount(); backlog > maxBacklog {
				return fmt.Errorf("%d events are not yet handled", backlog)
			}
			return nil
		})
	}
	for _, name := range slices.Sorted(maps.Keys(injected)) {
		d.t.Logf("%3d × %s", injected[name], name)
	}
}

func (d *deployment) shuffledFaults() []fault {
	faults := slices.Clone(d.faults)
	d.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// randomMilliseconds returns a duration of at least low and less than high milliseconds.
func (d *deployment) randomMilliseconds(low, high int) time.Duration {
	return time.Duration(low+d.random.IntN(high-low)) * time.Millisecond
}

// await waits until check returns nil. The timeout starts again whenever another event is handled, so a long
// backlog fails the test only if it stops moving.
func (d *deployment) await(check func() error) {
	d.t.Helper()
	finished := false
	for !finished {
		handledBefore := d.app.handledCount()
		testenv.Eventually(d.t, func() error {
			time.Sleep(200 * time.Millisecond)
			err := check()
			finished = err == nil
			if d.app.handledCount() > handledBefore {
				return nil
			}
			return err
		})
	}
}

// verify waits until Perch reports that it has no work left. It then checks the sender's and the app's logs,
// and the statuses in the store.
func (d *deployment) verify(s scenario) violations {
	d.sender.pending.Wait()
	// Temporal's listings lag behind its workflows, so one idle result is not enough.
	for range 2 {
		d.await(d.checkIdle)
		time.Sleep(2 * time.Second)
	}
	d.app.mu.Lock()
	defer d.app.mu.Unlock()
	found := findViolations(s, d.sender.log, d.app.log)
	for resource, want := range s.statuses {
		got, _ := d.nodes[0].API.Status(d.t.Context(), resource, "", 1)
		if got.Status != want {
			found.add(wrongStatus+" in the store", resource)
		}
	}
	d.logSummary(s)
	return found
}

// logSummary logs the figures that docs/faults.md reports. The caller must hold d.app.mu.
func (d *deployment) logSummary(s scenario) {
	responses := map[int]int{}
	for _, a := range d.sender.log {
		responses[a.status]++
	}
	steps := map[string]bool{}
	for _, c := range d.app.log {
		steps[c.id+c.path] = true
	}
	d.t.Logf("seed %d: %d events handled, about %d messages, %d of them waited on",
		*seed, len(d.app.handled), len(s.statuses), len(s.watched))
	d.t.Logf("responses to the sender by status (0 is no response): %v", responses)
	d.t.Logf("%d steps took %d calls", len(steps), len(d.app.log))
}

// checkIdle returns nil if every spool is empty and no event is running.
func (d *deployment) checkIdle() error {
	for _, p := range d.nodes {
		info, err := p.API.Info(d.t.Context())
		if err != nil {
			return fmt.Errorf("reading a spool's depth: %w", err)
		}
		if info.Spool != nil && info.Spool.Depth > 0 {
			return fmt.Errorf("a spool is not empty: %+v", info.Spool)
		}
	}
	for ev, err := range d.nodes[0].API.Events(d.t.Context(), ops.Filter{State: "running"}, 1) {
		if err != nil {
			return fmt.Errorf("listing the running events: %w", err)
		}
		return fmt.Errorf("an event is still running: %+v", ev)
	}
	return nil
}
