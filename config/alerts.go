package config

import (
	"cmp"
	"time"
)

// Alerts says where to post, and when.
type Alerts struct {
	To *Destination
	// Path is added to the destination's URL.
	Path string
	// Refusals is how many refused requests in five minutes are a surge.
	Refusals   int64
	BacklogAge time.Duration
	// Every is the time between checks.
	Every time.Duration
}

func (l *loader) loadAlerts(section *alertsSection) {
	if section == nil {
		return
	}
	l.checkDestination("alerts.to", section.To, HTTP)
	l.Alerts = &Alerts{
		To: l.Destinations[section.To], Path: section.Path, Refusals: int64(cmp.Or(section.Refusals, 50)),
		BacklogAge: cmp.Or(section.BacklogAge.Std(), 15*time.Minute), Every: cmp.Or(section.Every.Std(), time.Minute),
	}
	if l.Alerts.Every < time.Second {
		l.Errorf("alerts.every", "must be at least 1s")
	}
	if section.Refusals < 1 && l.Has("alerts.refusals") {
		l.Errorf("alerts.refusals", "must be at least 1")
	}
}
