package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// largeText is too large for a workflow's history, so a body that holds it is kept in the store.
var largeText = strings.Repeat("0123456789", 200_000)

// unfinishedHandlers continues [soakConfig]. Each handler stays unfinished for the whole soak, in a way of its own.
// It then posts the size of what it had to keep.
const unfinishedHandlers = `
  asleep:
    on: old.asleep
    steps:
      - {id: get, http: {to: app, path: /large}}
      - sleep: env:LONG
      - {id: post, http: {to: app, path: /asleep, json: "${{ size(event.data.text) + size(steps.get.json.text) }}"}}
  waiting:
    on: old.waiting
    steps:
      - {id: receipt, wait: {for: [sms.delivered], resource: sms_waiting, timeout: 1d}}
      - {id: post, http: {to: app, path: /waiting, json: "${{ steps.receipt.timed_out ? 0 : size(event.data.text) }}"}}
  retrying:
    on: old.retrying
    steps:
      - {id: try, http: {to: app, path: /failing, json: 1}, retry: {max_wait: 30s}}
      - {id: post, http: {to: app, path: /retrying, json: &size "${{ size(event.data.text) }}"}}
  held:
    on: old.paused
    steps: [{id: post, http: {to: paused, path: /paused, json: *size}}]
  looping:
    on: old.looping
    steps:
      - id: items
        for_each: [1, 2]
        concurrency: 2
        steps:
          - {id: get, http: {to: app, path: /large, json: 1}}
          - {if: item == 2, sleep: env:LONG}
      - {id: post, http: {to: app, path: /looping, json: "${{ steps.items.items.map(i, size(i.get.json.text)) }}"}}
  queued:
    on: old.queued
    order: {key: all, hold: 0s, if_late: run}
    steps:
      - {if: event.id == 'queued_1', sleep: env:LONG}
      - {id: post, http: {to: app, path: /queued, json: *size}}
  grouped:
    on: old.grouped
    batch: {size: 3, wait: 1d}
    steps: [{id: post, http: {to: app, path: /grouped, json: "${{ events.map(e, size(e.data.text)) }}"}}]
  late-reader:
    on: sms.accepted
    steps:
      - sleep: env:LONG
      - {id: receipt, wait: {for: [sms.delivered], timeout: 1s}}
      - {id: post, http: {to: app, path: /late-reader, json: "${{ [resource.status, steps.receipt.timed_out] }}"}}
  stoppable:
    on: old.stoppable
    cancel_on: [{for: [sms.delivered], resource: sms_waiting}]
    steps: [{sleep: 1d}]
`

// unfinishedWork lists the events that begin the soak, and the body of the call that each must end with.
var unfinishedWork = []struct{ id, kind, text, want string }{
	{"asleep", "asleep", largeText, "2500000"},
	{"waiting", "waiting", largeText, "2000000"},
	{"retrying", "retrying", largeText, "2000000"},
	{"paused", "paused", largeText, "2000000"},
	{"looping", "looping", "", "[500000,500000]"},
	{"queued_1", "queued", "first", "5"},
	{"queued_2", "queued", largeText, "2000000"},
	{"grouped_1", "grouped", "small", "[5,2000000,4]"},
	{"grouped_2", "grouped", largeText, "[5,2000000,4]"},
}

func (s *soak) sendOld(id, kind, text string) {
	s.perch.Send(id, fmt.Sprintf(`{"type":"old.%s","data":{"text":%q}}`, kind, text))
}

func (s *soak) beginUnfinishedWork() {
	s.perch.Run("pause", "paused")
	for _, work := range unfinishedWork {
		s.sendOld(work.id, work.kind, work.text)
	}
	s.sendOld("stoppable", "stoppable", "")
	s.perch.Send("late-reader", `{"type":"sms.accepted","data":{"sms_id":"sms_early"}}`)
	s.perch.AwaitDetail("late-reader", func(d ops.Detail) bool { return len(d.Handlers) > 0 })
	s.perch.Send("early-receipt", `{"type":"sms.delivered","data":{"sms_id":"sms_early"}}`)
}

// finishUnfinishedWork removes what holds each handler back, and checks that it ends as it would have at once.
func (s *soak) finishUnfinishedWork() {
	s.perch.Send("retrying", `{"type":"old.retrying","data":{"text":"a duplicate"}}`)
	s.sendOld("grouped_1", "grouped", "a duplicate")
	s.isEnding.Store(true)
	s.perch.Run("resume", "paused")
	s.perch.Send("receipt", `{"type":"sms.delivered","data":{"sms_id":"sms_waiting"}}`)
	s.sendOld("grouped_3", "grouped", "last")

	for _, work := range unfinishedWork {
		testenv.Eventually(s.b, func() error {
			calls := s.app.Calls("/" + work.kind)
			if !slices.ContainsFunc(calls, func(c rig.Call) bool { return c.Body == work.want }) {
				detail, err := s.perch.API.Event(s.b.Context(), work.id)
				return fmt.Errorf("%s has not posted %s: calls %+v; state %s, %w", work.id, work.want, calls, detail.State, err)
			}
			return nil
		})
	}
	s.perch.Await("stoppable", plan.Done)
	if read := s.app.Await("/late-reader", 1)[0].Body; read != `["delivered",false]` {
		s.b.Errorf("after its sleep, a handler read %s", read)
	}
	// Temporal has forgotten this event, but its group has kept it.
	s.perch.Run("events", "export", "grouped_2")
	fmt.Println("all unfinished work has survived")
}
