package store

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/event"
	"github.com/perch/perch/internal/report"
)

// Planning and the bulk drain race for the same ids. The events are about one email and its recipients, so they also share locks.
func testOneClaimOnAnID(t *testing.T, s *Store) {
	const events = 300
	log := LogOf(s)
	source := uniqueSource()
	var batch []BulkEvent
	for i := range events {
		ev := event.Event{ID: fmt.Sprint(source, "_", i), Source: source, Type: "email.delivered", Resource: "em", ReceivedAt: time.Now()}
		ev.Body = []byte(`{"data":{"email_id":"em"}}`)
		if i%10 != 0 {
			ev.Resource = fmt.Sprint("em/", i%7)
			ev.Body = fmt.Appendf(nil, `{"data":{"email_id":"em","recipient_id":"%d"}}`, i%7)
		}
		batch = append(batch, log.NewBulkEvent(NewEvent{Event: ev, Change: trackBird(ev)}, nil))
	}

	refusals := make([]error, events)
	var planning sync.WaitGroup
	for i := range events {
		added := batch[i].NewEvent
		plan := func() { _, refusals[i] = log.Record(t.Context(), added) }
		if i < 10 {
			plan()
		} else {
			planning.Go(plan)
		}
	}
	checkNoError(t, log.RecordBulk(t.Context(), batch))
	planning.Wait()
	for i, e := range batch {
		if e.IsNew != errors.Is(refusals[i], ErrInBulk) || !e.IsNew && refusals[i] != nil {
			t.Errorf("the bulk drain has won %s: %t; planning gave %v", e.Event.ID, e.IsNew, refusals[i])
		}
	}

	bodies := 0
	wait := Wait{Source: source, Resource: "em", Types: []string{"*"}}
	checkNoError(t, s.Search(t.Context(), wait, func(ev event.Event) bool {
		bodies += min(len(ev.Body), 1)
		return false
	}))
	checkEqual(t, bodies, events)
}

func testProgressByClass(t *testing.T, s *Store) {
	log := LogOf(s)
	progress := SpoolProgress{Until: second(100), Behind: []ClassProgress{{Source: "bird", Type: "email.opened", Until: second(10)}}}
	checkNoError(t, log.ReportProgress(t.Context(), "node:/data", progress))
	defer func() { checkNoError(t, s.ForgetSpool(t.Context(), "node:/data")) }()
	for pattern, want := range map[string]time.Time{"email.*": second(10), "sms.*": second(100)} {
		_, until, err := log.SlowestSpool(t.Context(), "bird", []string{pattern})
		checkNoError(t, err)
		checkEqual(t, until.Unix(), want.Unix())
	}
	// An older Perch must see the slowest class.
	name, err := s.SpoolBehind(t.Context(), second(11))
	checkNoError(t, err)
	checkEqual(t, name, "node:/data")
}

func TestASearchPagesThroughEveryGeneration(t *testing.T) {
	s, err := Open("sqlite::memory:")
	checkNoError(t, err)
	defer s.Close()
	log := LogOf(s)
	// The order of receipt is not that of the generations.
	for i, receipt := range []int{3, 1, 5, 2, 4} {
		ev := event.Event{ID: fmt.Sprint("e", receipt), Source: "s", Body: []byte(`{"to":"bo@example.com"}`), ReceivedAt: second(receipt)}
		checkNoError(t, log.Add(t.Context(), NewEvent{Event: ev}))
		_, err := s.exec(t.Context(), `INSERT INTO perch_events VALUES ($1, $1, '', '', '', 0, x'', x'', false)`, (i+1)*200_000)
		checkNoError(t, err)
	}
	found := func() (ids []string) {
		for below := Newest; ; {
			rows, err := log.Find(t.Context(), []string{"bo@example.com"}, below, 2)
			checkNoError(t, err)
			if len(rows) == 0 {
				return ids
			}
			for _, row := range rows {
				ids = append(ids, row.ID)
				below = row.Position
			}
		}
	}
	checkEqual(t, fmt.Sprint(found()), "[e5 e4 e3 e2 e1]")

	checkNoError(t, log.pruneEvents(t.Context(), second(3)))
	var generations int
	checkNoError(t, s.query(t.Context(), scanInto(&generations), `SELECT count(*) FROM perch_generations`))
	checkEqual(t, fmt.Sprint(found(), generations), "[e5 e4 e3] 3")
}

// The batch has full chunks, whose new recipients are packed at once, and a rest. Some recipients come twice in one chunk.
func TestTheReportCountsABulkBatch(t *testing.T) {
	s := openStore(t, "sqlite::memory:")
	const texts = 2*bulkChunkSize + 30
	var batch []BulkEvent
	for text := range texts {
		for _, name := range []string{"sent", "delivered"}[:1+text%2] {
			ev := event.Event{ID: fmt.Sprint(name, text), Source: "bird", Type: "sms." + name, Resource: fmt.Sprint(text), ReceivedAt: noon}
			ev.Body = fmt.Appendf(nil, `{"data":{"sms_id":"%d"}}`, text)
			batch = append(batch, LogOf(s).NewBulkEvent(NewEvent{Event: ev, Change: trackBird(ev)}, nil))
		}
	}
	checkNoError(t, LogOf(s).RecordBulk(t.Context(), batch))
	checkEqual(t, countOutcomes(t, s, "bird"), map[report.Outcome]int{report.Open: texts / 2, report.Delivered: texts / 2})
}
