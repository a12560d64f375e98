package scheme

import (
	"slices"
	"time"

	"github.com/perch/perch/event"
)

// Lifecycle orders a resource's statuses in stages. A later stage always
// outranks an earlier one. Within a stage the later event wins, and of two with
// the same time, the status that is listed later.
type Lifecycle [][]string

// Has reports whether the lifecycle has the status.
func (l Lifecycle) Has(status string) bool {
	return slices.ContainsFunc(l, func(stage []string) bool { return slices.Contains(stage, status) })
}

// Status settles a resource's status, given the latest time at which each
// status was reported. It is empty if none was.
func (l Lifecycle) Status(reported map[string]time.Time) string {
	for _, stage := range slices.Backward(l) {
		winner := ""
		for _, status := range stage {
			if at, ok := reported[status]; ok && (winner == "" || !at.Before(reported[winner])) {
				winner = status
			}
		}
		if winner != "" {
			return winner
		}
	}
	return ""
}

// Tracker is a [Scheme] whose resources have statuses.
type Tracker interface {
	// Track says what an event means for its resource.
	Track(event.Event) Change
	// Summarize gives the status of a resource that has parts, from its own
	// status and the number of parts in each status.
	Summarize(own string, parts map[string]int) string
}

// Change is what one event says about its resource.
type Change struct {
	// Status is the status reported. It is empty for an event, such as an
	// open, that changes none.
	Status    string
	Lifecycle Lifecycle
	// Parent is the resource of which this one is a part, as a recipient is of
	// an email. It is empty if there is none.
	Parent string
	// Lookups are addresses, numbers and the like by which people may search for the resource.
	Lookups []string
}
