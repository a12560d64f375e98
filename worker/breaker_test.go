package worker

import (
	"testing"

	"github.com/perch/perch/config"
	"github.com/perch/perch/internal/plan"
)

func TestOnlyStepsThatMayMeetAnOpenBreakerGoFirst(t *testing.T) {
	var w Worker
	w.config.Store(&config.Config{Destinations: map[string]*config.Destination{
		"plain": {}, "limited": {Rate: 1}, "off": {NoBreaker: true},
	}})
	for _, test := range []struct {
		destination     string
		attempts, prior int
		want            bool
	}{
		{destination: "plain"},
		{destination: "plain", attempts: 3, want: true},
		{destination: "limited", attempts: 3},
		{destination: "limited", attempts: 3, prior: 1, want: true},
		{destination: "off", attempts: 3, prior: 1},
	} {
		task := plan.Task{Step: plan.Step{Retry: plan.Retry{Attempts: test.attempts}}, PriorAttempts: test.prior}
		if got := w.goesFirst(test.destination, task); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
