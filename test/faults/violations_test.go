//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// These are the kinds of violation: the ways in which a promise can be broken.
const (
	lost        = "acknowledged and never handled"
	ranTwice    = "ran twice"
	keyChanged  = "repeated under another key"
	forged      = "got in without being sent"
	wrongStatus = "has the wrong status"
	wrongWait   = "did not have exactly one outcome"
)

// violations lists, for each kind of violation, the ids of the events or messages that had it.
type violations map[string][]string

func (v violations) add(kind string, ids ...string) {
	if len(ids) > 0 {
		v[kind] = append(v[kind], ids...)
	}
}

// report fails the test if there is any violation.
func (v violations) report(t *testing.T) {
	t.Helper()
	for kind, ids := range v {
		t.Errorf("%d %s, such as %q", len(ids), kind, ids[:min(len(ids), 10)])
	}
}

// findViolations compares the sender's log and the app's log with the scenario. It does not ask Perch anything.
func findViolations(s scenario, attempts []attempt, calls []call) violations {
	found := violations{}
	sentBodies := map[string]string{} // by event id, for genuine events only
	acknowledged := map[string]bool{}
	for _, a := range attempts {
		if a.forgery != genuine {
			if a.acknowledged() {
				found.add(forged, a.id)
			}
			continue
		}
		sentBodies[a.id] = a.body
		if a.acknowledged() && strings.HasPrefix(a.id, scenarioPrefix) {
			acknowledged[a.id] = true
		}
	}

	keys := sets{}     // idempotency keys, by event id and path
	tickets := sets{}  // tickets shown, by event id
	outcomes := sets{} // ids of the events that reported an outcome, by resource
	handled := map[string]bool{}
	latest := map[string]call{} // the successful call with the highest version, by resource
	for _, c := range calls {
		sentBody, wasSent := sentBodies[c.id]
		bodyChanged := c.path == "/take" && c.body != sentBody
		if !wasSent || bodyChanged {
			found.add(forged, c.id)
		}
		keys.add(c.id+c.path, c.key)
		switch c.path {
		case "/show":
			tickets.add(c.id, fmt.Sprint(c.Ticket))
			if c.succeeded {
				handled[c.id] = true
			}
			if c.succeeded && c.Version > latest[c.Resource].Version {
				latest[c.Resource] = c
			}
		case "/outcome":
			if c.succeeded {
				outcomes.add(c.Resource, c.id)
			}
		}
	}

	for id := range acknowledged {
		if !handled[id] {
			found.add(lost, id)
		}
	}
	found.add(ranTwice, tickets.withSeveralMembers()...)
	found.add(keyChanged, keys.withSeveralMembers()...)
	for resource, status := range s.statuses {
		if latest[resource].Status != status {
			found.add(wrongStatus, resource)
		}
	}
	for _, resource := range s.watched {
		if len(outcomes[resource]) != 1 {
			found.add(wrongWait, resource)
		}
	}
	return found
}

// sets holds sets of strings, by name.
type sets map[string]map[string]bool

func (s sets) add(name, member string) {
	if s[name] == nil {
		s[name] = map[string]bool{}
	}
	s[name][member] = true
}

// withSeveralMembers returns the sorted names of the sets that have more than one member.
func (s sets) withSeveralMembers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return len(s[name]) < 2 })
}
