package activities

import (
	"sync/atomic"
	"time"
)

const (
	// quickAnswer is how fast a destination must be for its steps to run inline.
	quickAnswer = 500 * time.Millisecond
	// maxInline bounds the workflow tasks that one destination can hold up.
	maxInline = 32
)

// lane admits attempts that run inside a workflow task. A destination that is
// new, failing or slow gets none, and so only ever fills its own task queue.
type lane struct {
	quick, paused atomic.Bool
	inline        chan struct{}
}

func (a *Activities) lane(destination string) *lane {
	l, ok := a.lanes.Load(destination)
	if !ok {
		l, _ = a.lanes.LoadOrStore(destination, &lane{inline: make(chan struct{}, maxInline)})
	}
	return l.(*lane)
}

func (l *lane) enter() bool {
	if !l.quick.Load() || l.paused.Load() {
		return false
	}
	select {
	case l.inline <- struct{}{}:
		return true
	default:
		return false
	}
}

func (l *lane) leave() { <-l.inline }

func (l *lane) observe(succeeded bool, took time.Duration) {
	l.quick.Store(succeeded && took < quickAnswer)
}
