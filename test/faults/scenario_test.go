//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// scenarioPrefix starts the id of each genuine event of a scenario.
const scenarioPrefix = "msg_"

// scenario is a list of webhooks about emails and texts, together with the results that they must lead to.
type scenario struct {
	// deliveries is in the order of sending, and includes duplicates and forgeries.
	deliveries []delivery
	// statuses holds each message's true final status, by resource key.
	statuses map[string]string
	// watched holds the resource keys of the messages that a handler waits on.
	watched []string
}

type delivery struct {
	id, body string
	forgery  forgery
}

// forgery says what is wrong with a delivery's signature, if anything.
type forgery int

const (
	genuine forgery = iota
	wrongSecret
	changedBody
	staleTime
)

// messageHistories lists what can happen to a message, and the status in which it ends. The list is written from
// Bird's API description and shares no code with Perch's lifecycles, so that it checks them independently.
var messageHistories = []struct {
	channel, status string
	events          []string
}{
	{"email", "delivered", []string{"accepted", "processed", "delivered"}},
	{"email", "delivered", []string{"accepted", "processed", "deferred", "delivered", "opened"}},
	{"email", "bounced", []string{"accepted", "processed", "bounced"}},
	{"email", "complained", []string{"accepted", "processed", "delivered", "complained"}},
	{"sms", "delivered", []string{"accepted", "sent", "delivered"}},
	{"sms", "failed", []string{"accepted", "sent", "failed"}},
	{"sms", "delivered", []string{"accepted", "sent", "failed", "delivered"}},
}

// scheduledDelivery is a delivery with its position in the order of sending.
type scheduledDelivery struct {
	delivery
	position int
}

// newScenario returns a scenario with at least the given number of distinct events. If withWaits is true, a
// handler waits on one text in four.
func newScenario(random *rand.Rand, events int, withWaits bool) scenario {
	s := scenario{statuses: map[string]string{}}
	var scheduled []scheduledDelivery
	generated := 0
	for message := 0; generated < events; message++ {
		history := messageHistories[random.IntN(len(messageHistories))]
		watched := withWaits && history.channel == "sms" && random.IntN(4) == 0
		resource := fmt.Sprint("sms_", message)
		data := fmt.Sprintf(`{"sms_id":%q,"watched":%t}`, resource, watched)
		if history.channel == "email" {
			resource = fmt.Sprintf("em_%d/er_1", message)
			data = fmt.Sprintf(`{"email_id":"em_%d","recipient_id":"er_1"}`, message)
		}
		s.statuses[resource] = history.status
		if watched {
			s.watched = append(s.watched, resource)
		}
		for minute, name := range history.events {
			generated++
			timestamp := time.Date(2026, 10, 20, 9, minute, 0, 0, time.UTC).Format(time.RFC3339)
			d := delivery{
				id:   fmt.Sprint(scenarioPrefix, generated),
				body: fmt.Sprintf(`{"type":"%s.%s", "timestamp":%q, "data":%s}`, history.channel, name, timestamp, data),
			}
			scheduled = append(scheduled, schedule(random, d, generated, events)...)
		}
	}
	slices.SortStableFunc(scheduled, func(a, b scheduledDelivery) int { return cmp.Compare(a.position, b.position) })
	for _, next := range scheduled {
		s.deliveries = append(s.deliveries, next.delivery)
	}
	return s
}

// schedule delays the nth of total events by a few places, so that events arrive out of order. One event in five
// also gets a duplicate, either at once or much later. One in thirty is followed by a forgery.
func schedule(random *rand.Rand, d delivery, n, total int) []scheduledDelivery {
	const maxDelay = 40
	position := n + random.IntN(maxDelay)
	scheduled := []scheduledDelivery{{d, position}}
	if random.IntN(5) == 0 {
		delay := random.IntN(2) * random.IntN(total)
		scheduled = append(scheduled, scheduledDelivery{d, position + delay})
	}
	if random.IntN(30) == 0 {
		kinds := []forgery{wrongSecret, changedBody, staleTime}
		fake := delivery{id: "forged_" + d.id, body: d.body, forgery: kinds[random.IntN(len(kinds))]}
		scheduled = append(scheduled, scheduledDelivery{fake, position})
	}
	return scheduled
}
