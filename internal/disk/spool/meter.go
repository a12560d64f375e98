package spool

import (
	"math"
	"time"
)

// meterMemory is the age at which a count has about a third of its weight.
const meterMemory = 10 * time.Second

// meter measures a recent rate, as a moving average.
type meter struct {
	startedAt, updatedAt time.Time
	// count is the sum of the weights at updatedAt.
	count float64
}

func newMeter(now time.Time) meter { return meter{startedAt: now, updatedAt: now} }

func weight(age time.Duration) float64 { return math.Exp(-age.Seconds() / meterMemory.Seconds()) }

func (m *meter) add(now time.Time) {
	m.count = m.count*weight(now.Sub(m.updatedAt)) + 1
	m.updatedAt = now
}

func (m *meter) perSecond(now time.Time) float64 {
	seconds := meterMemory.Seconds() * (1 - weight(max(now.Sub(m.startedAt), time.Second)))
	return m.count * weight(now.Sub(m.updatedAt)) / seconds
}
