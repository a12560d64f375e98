package breaker

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func recordDown(s *Set, events int) {
	for i := range events {
		s.RecordDown("app", fmt.Sprint("msg_", i), "refused")
	}
}

func TestOnlyDifferentEventsInARowOpenIt(t *testing.T) {
	var s Set
	recordDown(&s, Threshold-1)
	recordDown(&s, Threshold-1)
	s.Close("app")
	s.RecordDown("app", "another", "refused")
	if outages := s.Outages(); len(outages) > 0 {
		t.Fatalf("the breaker is open: %+v", outages)
	}
	recordDown(&s, Threshold-1)
	if outages := s.Outages(); len(outages) != 1 || outages[0].LastError != "refused" {
		t.Errorf("the outages are %+v", outages)
	}
}

func TestAnOpenBreakerPacesItsDestination(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Set
		checkWait := func(destination string, want time.Duration) {
			t.Helper()
			began := time.Now()
			if err := s.Wait(t.Context(), destination); err != nil || time.Since(began) != want {
				t.Errorf("Wait(%s) = %v after %v, want nil after %v", destination, err, time.Since(began), want)
			}
		}
		recordDown(&s, Threshold)
		checkWait("other", 0)
		checkWait("app", ProbeInterval)
		checkWait("app", ProbeInterval)

		time.AfterFunc(time.Millisecond, func() { s.Bypass("app") })
		checkWait("app", time.Millisecond)
		time.AfterFunc(time.Second, func() { s.Close("app") })
		checkWait("app", time.Second)
		checkWait("app", 0)
	})
}
