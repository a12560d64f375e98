package bench

import (
	"context"
	"flag"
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

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

var soakLength = flag.Duration("soak", 2*time.Hour, "how long BenchmarkSoak sends events")

const (
	soakRetention = time.Hour
	soakPeriods   = 12
	// soakRate is the number of events a second in the steady load.
	soakRate = 20
	// soakBurst is the number of events that measure the finishing rate at the end of each period.
	soakBurst = 500
)

// soakConfig has handlers for the steady load, and then those of [unfinishedWork].
const soakConfig = `
sources: {bird: {scheme: bird, secrets: env:PERCH_SECRET, bulk: true, max_body: 4MiB}}
destinations: {app: {http: {url: env:APP_URL}}, paused: {http: {url: env:APP_URL}}}
handlers:
  plain: {on: email.delivered, steps: [{id: post, http: {to: app, path: /plain}}]}
  opens:
    on: email.opened
    batch: {size: 100, wait: 10s}
    steps: [{id: post, http: {to: app, path: /opens, json: "${{ events.map(e, e.id) }}"}}]
  ordered:
    on: email.bounced
    order: {key: "${{ event.data.email_id }}", hold: 1s, if_late: run}
    steps: [{id: post, http: {to: app, path: /ordered}}]
  receipts:
    on: sms.sent
    steps:
      - {id: receipt, wait: {for: [sms.delivered], timeout: 10s}}
      - {id: post, http: {to: app, path: /receipts}}
` + unfinishedHandlers

// BenchmarkSoak sends a steady load to a Perch whose retention is one hour, and prints a row of figures for each
// twelfth of the run. It fails if an event is lost, if an old one is kept, if the disk keeps growing,
// or if unfinished work does not survive.
func BenchmarkSoak(b *testing.B) {
	s := &soak{b: b, sentAt: map[string]time.Time{}}
	s.app = rig.NewApp(b, s.respond)
	s.perch = rig.New(b, "--retention", soakRetention.String())
	s.perch.Env = append(s.perch.Env, "APP_URL="+s.app.URL, "LONG="+soakLength.String())
	s.perch.Write("perch.yaml", soakConfig)
	s.perch.Start()

	began := time.Now()
	s.beginUnfinishedWork()
	ctx, stopLoad := context.WithCancel(b.Context())
	var loading sync.WaitGroup
	loading.Go(func() { s.sendSteadily(ctx) })
	fmt.Println("\nminute  disk-MB  memory-MB  cpu-ms/event  median-ms  p99-ms  burst/s  files")
	for period := 1; period <= soakPeriods; period++ {
		s.measurePeriod(period, began.Add(*soakLength*time.Duration(period)/soakPeriods))
	}
	stopLoad()
	loading.Wait()

	s.finishUnfinishedWork()
	s.checkSteadyLoad()
	b.ReportMetric(s.perch.Megabytes("VmHWM"), "peak-MB")
	b.ReportMetric(0, "ns/op")
	for line := range strings.Lines(s.perch.Output()) {
		if strings.Contains(line, "ERROR") || strings.Contains(line, "WARN") {
			fmt.Print(line)
		}
	}
}

// soak is the state of one run of [BenchmarkSoak].
type soak struct {
	b     *testing.B
	perch *rig.Perch
	app   *rig.App
	// isEnding is set once the unfinished work may finish.
	isEnding atomic.Bool

	mu sync.Mutex
	// sentAt holds the time at which each event of the steady load was sent.
	sentAt map[string]time.Time
	// delays holds this period's times from a POST to the call of the handler "plain".
	delays []time.Duration
	// diskSizes holds the data folder's megabytes at the end of each period.
	diskSizes []float64
}

func (s *soak) respond(w http.ResponseWriter, _ *http.Request, call rig.Call) {
	switch call.Path {
	case "/plain":
		s.mu.Lock()
		defer s.mu.Unlock()
		if sentAt, isSteady := s.sentAt[call.ID]; isSteady {
			s.delays = append(s.delays, call.At.Sub(sentAt))
		}
	case "/large":
		fmt.Fprintf(w, `{"text":%q}`, largeText[:500_000])
	case "/failing":
		if !s.isEnding.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// steadyType returns the type of the nth event of the steady load, and the path at which it must reach the app.
func steadyType(n int) (eventType, path string) {
	switch place := n % 20; {
	case place == 0:
		return "sms.sent", "/receipts"
	case place == 1:
		return "email.bounced", "/ordered"
	case place < 12:
		return "email.delivered", "/plain"
	default:
		return "email.opened", "/opens"
	}
}

func steadyID(n int) string { return fmt.Sprint("steady_", n) }

// sendSteadily sends events until ctx ends. Each is about a recipient of its own, and one in 1,000 is large.
func (s *soak) sendSteadily(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	began := time.Now()
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / soakRate)))
		eventType, _ := steadyType(n)
		note := largeText[:200]
		if n%1000 == 2 {
			note = largeText
		}
		body := fmt.Sprintf(`{"type":%q,"data":{"email_id":"em_%d","sms_id":"sms_%[2]d","recipient_id":"er_%[2]d",`+
			`"recipient":"person%[2]d@example.com","metadata":{"note":%q}}}`, eventType, n, note)
		s.mu.Lock()
		s.sentAt[steadyID(n)] = time.Now()
		s.mu.Unlock()
		sending.Go(func() { s.perch.Stream(s.b.Context(), 1, []rig.Delivery{{ID: steadyID(n), Body: body}}) })
	}
}

// measurePeriod waits until the period ends, sends a burst, and prints the period's row.
func (s *soak) measurePeriod(period int, end time.Time) {
	began := time.Now()
	cpuBefore := cpuSeconds(s.b, s.perch.PID())
	time.Sleep(max(time.Until(end), time.Second)) // In a short run, the last burst may have used up the period.
	cpuPerEvent := (cpuSeconds(s.b, s.perch.PID()) - cpuBefore) / (time.Since(began).Seconds() * soakRate)
	s.mu.Lock()
	delays := slices.Sorted(slices.Values(s.delays))
	s.mu.Unlock()
	memory := s.perch.Megabytes("VmRSS")
	disk, files := s.diskMegabytes()
	s.diskSizes = append(s.diskSizes, disk)

	burstRate := s.burstRate(period)
	s.mu.Lock()
	s.delays = nil
	s.mu.Unlock()
	fmt.Printf("%6.0f  %7.0f  %9.0f  %12.1f  %9.0f  %6.0f  %7.0f  %s\n",
		soakLength.Minutes()*float64(period)/soakPeriods, disk, memory, 1000*cpuPerEvent,
		milliseconds(median(delays)), milliseconds(delays[len(delays)*99/100]), burstRate, files)
}

// burstRate sends a burst beside the steady load, and returns how many of its events finished each second.
func (s *soak) burstRate(series int) float64 {
	sent := sendLoad(s.b, s.perch.URL, signedSeries(series, soakBurst))
	var calls []rig.Call
	testenv.Eventually(s.b, func() error {
		time.Sleep(time.Second)
		calls = slices.DeleteFunc(s.app.Calls("/plain"), func(c rig.Call) bool { return !strings.HasPrefix(c.ID, "msg_") })
		if len(calls) < series*soakBurst {
			return fmt.Errorf("only %d events of the bursts have reached the app", len(calls))
		}
		return nil
	})
	return soakBurst / calls[len(calls)-1].At.Sub(sent.started).Seconds()
}

// diskMegabytes returns the size of the data folder's databases with their logs, and a list of the sizes.
func (s *soak) diskMegabytes() (total float64, list string) {
	paths, _ := filepath.Glob(filepath.Join(s.perch.Dir, "perch-data", "*.db*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() >= 1e6 {
			total += float64(info.Size()) / 1e6
			list += fmt.Sprintf("%s=%d ", info.Name(), info.Size()/1e6)
		}
	}
	return total, list
}

// checkSteadyLoad checks that each event reached the app once, and that the first has been forgotten.
func (s *soak) checkSteadyLoad() {
	testenv.Eventually(s.b, func() error {
		time.Sleep(time.Second)
		arrivals := s.countArrivals()
		for n := range len(s.sentAt) {
			if _, path := steadyType(n); arrivals[path+steadyID(n)] != 1 {
				return fmt.Errorf("%s has reached %s %d times", steadyID(n), path, arrivals[path+steadyID(n)])
			}
		}
		return nil
	})
	s.b.ReportMetric(float64(len(s.sentAt)+soakPeriods*soakBurst), "events")

	// Temporal spreads its deletions over the half hour after the retention period.
	if *soakLength < soakRetention+40*time.Minute {
		return
	}
	early, late := s.diskSizes[2]-s.diskSizes[1], s.diskSizes[soakPeriods-1]-s.diskSizes[soakPeriods-2]
	if late > early/10 {
		s.b.Errorf("the disk has not levelled off: it grew by %.0f MB in the third period, and by %.0f MB in the last", early, late)
	}
	for n := range 20 {
		if detail, err := s.perch.API.Event(s.b.Context(), steadyID(n)); err == nil {
			s.b.Errorf("an event that is older than the retention is still known: %+v", detail)
		}
	}
}

// countArrivals counts the calls by their path and their event's id. A batch counts for each of its events.
func (s *soak) countArrivals() map[string]int {
	arrivals := map[string]int{}
	for _, call := range s.app.Calls("") {
		ids := []string{call.ID}
		if call.Path == "/opens" {
			ids = strings.Split(strings.Trim(call.Body, `["]`), `","`)
		}
		for _, id := range ids {
			arrivals[call.Path+id]++
		}
	}
	return arrivals
}
