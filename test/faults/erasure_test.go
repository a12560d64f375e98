//go:build linux

package faults

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perch/perch/internal/ops"
)

const (
	erasureFault = "erasure of a person"
	cameBack     = "can still be found after their erasure"
)

// erasures counts the people who are erased while other faults go on.
type erasures struct {
	begun   int
	pending sync.WaitGroup
	// isCalm is set once the faults have ended.
	isCalm atomic.Bool
}

func personsAddress(n int) string { return fmt.Sprintf("person%d@example.com", n) }

// eraseSomeone has an event about a new person handled, erases the person, and delivers the event again. That
// outlasts this fault, so the next ones interrupt it. A second run of the handler would show another ticket.
func (d *deployment) eraseSomeone() (undo func()) {
	n := d.erasures.begun
	d.erasures.begun++
	sent := delivery{id: fmt.Sprint("person_", n), body: fmt.Sprintf(`{"type":"job.person","data":{"to":%q}}`, personsAddress(n))}
	d.erasures.pending.Go(func() {
		d.sender.deliver(sent)
		d.retry(func() bool { return d.app.hasFinishedJob(sent.id) })
		d.retry(func() bool {
			erasure, err := d.nodes[0].API.Erase(d.t.Context(), ops.EraseRequest{Value: personsAddress(n)})
			isDone := err == nil && len(erasure.Left)+len(erasure.Unreached) == 0
			if !isDone && d.t.Context().Err() == nil {
				d.t.Logf("erasing %s has not finished: %+v, %v", sent.id, erasure, err)
			}
			return isDone
		})
		d.sender.deliver(sent)
	})
	return func() {}
}

// retry calls attempt until it reports success. It rests for longer each time, because an erasure reads every event.
func (d *deployment) retry(attempt func() bool) {
	for rests := 1; d.t.Context().Err() == nil && !attempt(); rests *= 2 {
		time.Sleep(time.Second)
		for i := 1; i < rests && !d.erasures.isCalm.Load() && d.t.Context().Err() == nil; i++ {
			time.Sleep(time.Second)
		}
	}
}

func (a *app) hasFinishedJob(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.jobLog, func(c call) bool { return c.id == id && c.path == "/job/show/0" && c.succeeded })
}

// verifyErasures waits for the erasures, and then searches for each person as an operator would.
func (d *deployment) verifyErasures() violations {
	d.erasures.isCalm.Store(true)
	d.erasures.pending.Wait()
	d.await(d.checkIdle)
	found := violations{}
	for n := range d.erasures.begun {
		matches, err := d.nodes[0].API.Find(d.t.Context(), personsAddress(n), 1, "")
		d.must(err)
		if len(matches.Events) > 0 {
			found.add(cameBack, personsAddress(n))
		}
	}
	d.t.Logf("%d people were erased", d.erasures.begun)
	return found
}
