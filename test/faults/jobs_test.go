//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// jobHandlers continues [flowHandlers]. Each item of a loop takes and shows a ticket of its own.
// A reminder waits until it is due, unless it is stopped.
const jobHandlers = `
  loops:
    on: job.loop
    steps:
      - id: items
        for_each: ${{ event.data.items }}
        concurrency: 5
        steps:
          - {id: take, http: {to: TARGET, path: "/job/take/${{ item }}", json: {}}, retry: *retry}
          - {id: show, http: {to: TARGET, path: "/job/show/${{ item }}", json: "${{ steps.take.json.ticket }}"}, retry: *retry}
      - {id: end, http: {to: TARGET, path: /job/end, json: "${{ steps.items.items.map(i, i.take.json.ticket) }}"}, retry: *retry}
  reminders:
    on: sms.accepted
    if: has(event.data.job)
    cancel_on: [sms.failed]
    steps:
      - {id: due, wait: {for: [sms.delivered], timeout: 1d}}
      - {id: remind, http: {to: TARGET, path: /job/remind, json: {}}, retry: *retry}
  people:
    on: job.person
    steps:
      - {id: take, http: {to: TARGET, path: /job/take/0, json: {}}, retry: *retry}
      - {id: show, http: {to: TARGET, path: /job/show/0, json: "${{ steps.take.json.ticket }}"}, retry: *retry}
`

const jobPathPrefix = "/job/"

// These are the kinds of violation of loops and of cancel_on.
const (
	wrongOutputs = "ended with other outputs than their items had"
	keyShared    = "had the idempotency key of another step"
	notStopped   = "made a call after they were stopped"
)

// job is an acknowledged event that starts a loop or a reminder.
type job struct {
	id string
	// items is the length of a loop. It is 0 for a reminder.
	items int
	// isStopped says that the event that stops a reminder was acknowledged before the one that makes it due was sent.
	isStopped bool
}

// startJobs sends loops and reminders in the background. The function that it returns stops them.
func (d *deployment) startJobs() (stop func() []job) {
	ctx, cancel := context.WithCancel(d.t.Context())
	random := rand.New(rand.NewPCG(*seed, 100))
	var jobs []job
	var sending sync.WaitGroup
	sending.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			jobs = append(jobs, d.sendLoop(random, n), d.sendReminder(random, n))
			time.Sleep(3 * time.Second)
		}
	})
	return func() []job {
		cancel()
		sending.Wait()
		return jobs
	}
}

// sendLoop sends a short loop. One in a hundred is long enough to need several child workflows.
func (d *deployment) sendLoop(random *rand.Rand, n int) job {
	j := job{id: fmt.Sprint("loop_", n), items: 1 + random.IntN(8)}
	if n%100 == 99 {
		j.items = 600
	}
	items := make([]int, j.items)
	for i := range items {
		items[i] = i
	}
	list, _ := json.Marshal(items)
	d.sender.deliver(delivery{id: j.id, body: fmt.Sprintf(`{"type":"job.loop","data":{"items":%s}}`, list)})
	return j
}

// sendReminder sends a reminder, and then makes it due. It may send the event that stops it first, or in between.
func (d *deployment) sendReminder(random *rand.Rand, n int) job {
	orders := [][]string{{"accepted", "delivered"}, {"failed", "accepted", "delivered"}, {"accepted", "failed", "delivered"}}
	order := orders[random.IntN(len(orders))]
	for _, name := range order {
		body := fmt.Sprintf(`{"type":"sms.%s","data":{"sms_id":"reminder_%d","job":true,"watched":false}}`, name, n)
		d.sender.deliver(delivery{id: fmt.Sprint("reminder_", n, "_", name), body: body})
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
	}
	return job{id: fmt.Sprint("reminder_", n, "_accepted"), isStopped: slices.Contains(order, "failed")}
}

// verifyJobs checks the app's log. Perch must have no work left.
func (d *deployment) verifyJobs(jobs []job) violations {
	items, stopped := 0, 0
	for _, j := range jobs {
		items += j.items
		if j.isStopped {
			stopped++
		}
	}
	d.t.Logf("%d loops had %d items; %d of as many reminders were stopped", len(jobs)/2, items, stopped)
	d.app.mu.Lock()
	defer d.app.mu.Unlock()
	return findJobViolations(jobs, d.app.jobLog)
}

// findJobViolations compares the app's log with what was sent. It does not ask Perch anything.
func findJobViolations(jobs []job, calls []call) violations {
	found := violations{}
	// A step is an event's id and a path.
	keys, bodies, stepsByKey := sets{}, sets{}, sets{}
	succeeded := map[string]string{} // the body, by step
	for _, c := range calls {
		step := c.id + c.path
		keys.add(step, c.key)
		bodies.add(step, c.body)
		stepsByKey.add(c.key, step)
		if c.succeeded {
			succeeded[step] = c.body
		}
	}
	found.add(keyChanged, keys.withSeveralMembers()...)
	found.add(ranTwice, bodies.withSeveralMembers()...)
	found.add(keyShared, stepsByKey.withSeveralMembers()...)

	for _, j := range jobs {
		var tickets []string
		for item := range j.items {
			tickets = append(tickets, succeeded[fmt.Sprint(j.id, "/job/show/", item)])
		}
		switch {
		case j.items > 0 && (succeeded[j.id+"/job/end"] == "" || slices.Contains(tickets, "")):
			found.add(stranded, j.id)
		case j.items > 0 && succeeded[j.id+"/job/end"] != "["+strings.Join(tickets, ",")+"]":
			found.add(wrongOutputs, j.id)
		case j.isStopped && len(keys[j.id+"/job/remind"]) > 0:
			found.add(notStopped, j.id)
		case j.items == 0 && !j.isStopped && succeeded[j.id+"/job/remind"] == "":
			found.add(stranded, j.id)
		}
	}
	return found
}

func TestCheckerCatchesBrokenLoopsAndReminders(t *testing.T) {
	jobs := []job{{id: "loop", items: 2}, {id: "due"}, {id: "stopped", isStopped: true}}
	ok := func(id, path, body string) call {
		return call{id: id, path: jobPathPrefix + path, key: id + path, body: body, succeeded: true}
	}
	good := []call{ok("loop", "show/0", "7"), ok("loop", "show/1", "8"), ok("due", "remind", "{}"), ok("loop", "end", "[7,8]")}
	for want, calls := range map[string][]call{
		"":           good,
		stranded:     good[1:],
		wrongOutputs: slices.Concat(good[:3], []call{ok("loop", "end", "[8,7]")}),
		ranTwice:     slices.Concat([]call{ok("loop", "show/0", "6")}, good),
		keyShared:    slices.Concat(good, []call{{id: "loop", path: "/job/take/0", key: good[0].key}}),
		notStopped:   slices.Concat(good, []call{ok("stopped", "remind", "{}")}),
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(findJobViolations(jobs, calls))), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
