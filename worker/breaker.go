package worker

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/worker"

	"github.com/perch/perch/internal/destination/breaker"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/problem"
)

// breakerSlots limits the attempts in flight at a destination. The SDK reserves a slot
// before each poll, so while the breaker withholds the slots, the steps stay in their queue.
type breakerSlots struct {
	worker.SlotSupplier
	breakers    *breaker.Set
	destination string
}

func (s breakerSlots) ReserveSlot(ctx context.Context, info worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	// The slot comes first, because the breaker may open during the wait for one.
	permit, err := s.SlotSupplier.ReserveSlot(ctx, info)
	if err != nil {
		return nil, err
	}
	if err := s.breakers.Wait(ctx, s.destination); err != nil {
		s.ReleaseSlot(nil) // A supplier of a fixed size only counts.
		return nil, err
	}
	return permit, nil
}

// breakerTuner is a tuner whose slots for activities obey a breaker.
type breakerTuner struct {
	worker.WorkerTuner
	slots breakerSlots
}

func (t breakerTuner) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.slots }

func (w *Worker) newTuner(destination string, concurrency int) worker.WorkerTuner {
	fixed, _ := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{NumActivitySlots: concurrency}) // The config allows only a valid number.
	slots := breakerSlots{SlotSupplier: fixed.GetActivityTaskSlotSupplier(), breakers: w.breakers, destination: destination}
	return breakerTuner{WorkerTuner: fixed, slots: slots}
}

// reportOutages lists a problem for each destination whose breaker is open, and for no other.
func (w *Worker) reportOutages(context.Context) error {
	isDown := map[string]bool{}
	for _, outage := range w.breakers.Outages() {
		isDown[outage.Destination] = true
		w.problems.Set(problem.Problem{
			Kind:    breaker.ProblemKind,
			Subject: outage.Destination,
			Message: fmt.Sprintf("the destination %s is down, so its circuit breaker is open: %s", outage.Destination, outage.LastError),
			Fix:     fmt.Sprintf("Bring it back. Its steps stay queued, and Perch tries one every %v.", breaker.ProbeInterval),
		})
	}
	for _, listed := range w.problems.All() {
		if listed.Kind == breaker.ProblemKind && !isDown[listed.Subject] {
			w.problems.Clear(breaker.ProblemKind, listed.Subject)
		}
	}
	return nil
}

// goesFirst reports whether a step goes to the front of its queue, where a worker whose breaker is open finds it.
// A limited destination can have a long backlog while it is healthy, and there first attempts take their turns.
func (w *Worker) goesFirst(destination string, task plan.Task) bool {
	d := w.config.Load().Destinations[destination]
	if d == nil || d.NoBreaker || !task.Step.BypassesBreaker() {
		return false
	}
	return !d.Limited() || task.PriorAttempts > 0 || w.breakers.IsOpen(destination)
}
