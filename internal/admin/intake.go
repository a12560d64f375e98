package admin

import (
	"maps"
	"sync"
	"time"

	"github.com/perch/perch/receiver"
)

// Intake remembers what this process's receiver has seen. The zero value is ready.
type Intake struct {
	mu      sync.Mutex
	sources map[string]*sourceIntake
}

type sourceIntake struct {
	counts  map[receiver.Result]int64
	matched map[string]time.Time // by fingerprint
}

// Observe is for [receiver.Options].
func (in *Intake) Observe(o receiver.Outcome) {
	in.mu.Lock()
	defer in.mu.Unlock()
	source := in.source(o.Source)
	if source.counts[o.Result]++; o.Fingerprint != "" {
		source.matched[o.Fingerprint] = time.Now().UTC()
	}
}

func (in *Intake) source(name string) *sourceIntake {
	if in.sources == nil {
		in.sources = map[string]*sourceIntake{}
	}
	if in.sources[name] == nil {
		in.sources[name] = &sourceIntake{counts: map[receiver.Result]int64{}, matched: map[string]time.Time{}}
	}
	return in.sources[name]
}

func (in *Intake) of(name string) sourceIntake {
	in.mu.Lock()
	defer in.mu.Unlock()
	return sourceIntake{counts: maps.Clone(in.source(name).counts), matched: maps.Clone(in.source(name).matched)}
}
