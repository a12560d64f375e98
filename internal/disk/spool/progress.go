package spool

import (
	"time"

	"github.com/perch/perch/internal/store"
)

// Progress says how far each class has drained. If a resource is given, it leaves out the classes
// that have no event about that resource or its parts. Dead-lettered events do not count.
func (s *Spool) Progress(resource string) store.SpoolProgress {
	progress := store.SpoolProgress{Until: time.Now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.state.classes {
		isUnreadable := c.source == ""
		if resource != "" && !isUnreadable && c.resources[resourceHash(resource)] == 0 {
			continue
		}
		behind := store.ClassProgress{Source: c.source, Type: c.eventType, IsAnyType: isUnreadable || c.eventType == Others, Until: progress.Until}
		for _, l := range c.lanes {
			if oldest := l.oldest(); oldest.Before(behind.Until) {
				behind.Until = oldest
			}
		}
		progress.Behind = append(progress.Behind, behind)
	}
	return progress
}
