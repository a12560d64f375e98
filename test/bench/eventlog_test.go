package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/internal/disk/sqlite"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/report"
	"github.com/perch/perch/internal/store"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// measureWhere times `perch events list --where` with a condition that few events meet, and with one that all do.
func measureWhere(b *testing.B, p *rig.Perch) {
	const rare = `event.data.recipient.endsWith("7777@example.com")`
	for name, flags := range map[string][]string{
		"rare":      {"--where", rare},
		"rare-done": {"--where", rare, "--state", "done"},
		"all":       {"--where", `event.data.recipient_role == "to"`},
	} {
		started := time.Now()
		lines := strings.Count(p.Run(append([]string{"events", "list", "--json"}, flags...)...), "\n")
		b.ReportMetric(time.Since(started).Seconds(), "s/where-"+name)
		b.Logf("%s: %d events match", name, lines)
	}
	b.ReportMetric(p.Megabytes("VmHWM"), "where-peak-MB")
}

// personsEvents returns n events about as many emails to one person.
func personsEvents(name string, n int) (deliveries []rig.Delivery) {
	for i := range n {
		body := fmt.Sprintf(`{"type":"email.delivered","data":{"email_id":"em_%s%d","recipient_id":"er_1","recipient":"%[1]s@example.com"}}`, name, i)
		deliveries = append(deliveries, rig.Delivery{ID: fmt.Sprint("msg_", name, i), Body: body})
	}
	return deliveries
}

// measureErasure erases one person's 20 events while 50 others arrive each second, and then times the stop.
func measureErasure(b *testing.B, p *rig.Perch, app sink) {
	const hers = 20
	p.Stream(b.Context(), 1, personsEvents("ana", hers))
	app.await(b, hers)
	time.Sleep(time.Second)

	ctx, stopSending := context.WithCancel(b.Context())
	var sending sync.WaitGroup
	var slowest time.Duration
	sending.Go(func() {
		for _, d := range personsEvents("bo", 20_000) {
			if ctx.Err() != nil {
				return
			}
			sent := time.Now()
			p.Send(d.ID, d.Body)
			slowest = max(slowest, time.Since(sent))
			time.Sleep(20*time.Millisecond - time.Since(sent))
		}
	})
	started := time.Now()
	erasure := rig.JSON[ops.Erasure](p, "erase", "ana@example.com", "--yes")[0]
	b.ReportMetric(time.Since(started).Seconds(), "s/erase")
	stopSending()
	sending.Wait()
	b.ReportMetric(milliseconds(slowest), "ms/slowest-ack-while-erasing")
	if len(erasure.Erased) != hers {
		b.Errorf("%d events were erased", len(erasure.Erased))
	}
	started = time.Now()
	p.Stop()
	b.ReportMetric(time.Since(started).Seconds(), "s/stop-after-erase")
}

// BenchmarkLog times the pages that read the event log, with a million events in the store. Those
// are inserted in bulk, so Temporal has only the few that are then sent.
func BenchmarkLog(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) {
		p := rig.New(b)
		path := filepath.Join(p.Dir, "perch-data", "store.db")
		measureLog(b, p, "sqlite:"+path, "blob", func() *sql.DB { return sqlite.Open(path, 1, "cache_size(-500000)") })
	})
	b.Run("postgres", func(b *testing.B) {
		server := testenv.Postgres(b)
		measureLog(b, rig.New(b, "--store", server.URL), server.URL, "bytea", func() *sql.DB { return server.DB })
	})
}

const loggedEvents = 1_000_000

func measureLog(b *testing.B, p *rig.Perch, storeURL, blobType string, open func() *sql.DB) {
	const hers = 70
	app := newSink(b, 1)
	p.Write("perch.yaml", configFor(app, 1))
	p.Start()
	p.Stream(b.Context(), 1, personsEvents("ana", hers))
	p.AwaitCount(plan.Done, hers)
	p.Stop()

	db := open()
	fillLog(b, db, blobType)
	_ = db.Close()
	s, err := store.Open(storeURL)
	if err == nil {
		err = errors.Join(store.LogOf(s).PackRecipients(b.Context()), s.Close())
	}
	if err != nil {
		b.Fatal(err)
	}
	p.Start()
	time.Sleep(30 * time.Second) // Let the system finish writing to the disk.

	if sent := rig.JSON[report.Report](p, "report", "--since", "30d")[0].Channels[0].Sent; sent != loggedEvents+hers {
		b.Errorf("the report counts %d recipients", sent)
	}
	timePages(b, p, map[string][]string{
		"search-id":      {"/resources?q=msg_ana7"},
		"search-address": {"/resources?q=ana@example.com"},
		"search-nothing": {"/resources?q=nobody@example.com"},
		"event":          {"/events/msg_ana7", "/events/msg_ana7/body", "/events/msg_ana7/attempts"},
		"message":        {"/resources/em_ana7"},
		"overview":       {"/overview?span=1d", "/info"},
		"report":         {"/report?since=30d&by=day"},
		"report-by-hour": {"/report?since=30d&by=hour"},
		"recipients":     {"/recipients?since=30d&outcome=delivered"},
	})
	b.ReportMetric(p.Megabytes("VmHWM"), "peak-MB")
	b.ReportMetric(0, "ns/op")
}

// fillLog inserts the rows of a million events over 29 days. Each is about a recipient of its own, which is the
// worst case for the report. Half of the recipients are at 5 domains and the others at 5,000, and one in 20 has bounced.
func fillLog(b *testing.B, db *sql.DB, blobType string) {
	const span = 29 * 24 * time.Hour
	with := fmt.Sprintf(`WITH RECURSIVE
		numbers (n) AS (SELECT CAST(1000 AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < %d + 1000),
		made (n, scattered, at) AS (SELECT n, n * %d %% %d, %d + n * %d FROM numbers),
		sample AS (SELECT terms, record FROM perch_events LIMIT 1),
		tried AS (SELECT record FROM perch_attempts LIMIT 1) `,
		loggedEvents, keyMultiplier, keyModulus, time.Now().Add(-span-time.Hour).UnixMicro(), span.Microseconds()/loggedEvents)
	const status = `CASE WHEN n % 20 = 0 THEN 'bounced' ELSE 'delivered' END`
	const state = `'{"c":"email","a":"r' || n || '@d' || (scattered / 7 % (CASE WHEN n % 2 = 0 THEN 5 ELSE 5000 END)) || '.example","s":"' || ` + status +
		` || '","r":{"accepted":{"f":' || at || '},"' || ` + status + ` || '":{"f":' || (at + scattered / 50) || ',"w":"550 reason ' || (n % 700) || '"}}}'`
	override, generation := "", ", n >> 14"
	if blobType == "bytea" {
		override, generation = "OVERRIDING SYSTEM VALUE", ""
	}
	for _, statement := range []string{
		`INSERT INTO perch_events ` + override + ` SELECT n, 'msg_' || scattered, 'bird', 'email.delivered', 'em_' || scattered || '/er_1', at, terms, record, false FROM made, sample`,
		`INSERT INTO perch_terms SELECT (scattered - 2147483648) * 4294967296 + k, at, n` + generation + `
			FROM made, (SELECT 1 AS k UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6) AS ks ORDER BY 1`,
		`INSERT INTO perch_attempts SELECT 'msg_' || scattered, 'h/s1', at, record FROM made, tried`,
		`INSERT INTO perch_resources SELECT 'em_' || scattered || '/er_1', 'bird', 'em_' || scattered, 'delivered', 2, '{}', '2999-01-01T00:00:00.000000Z' FROM made`,
		`INSERT INTO perch_recipients (message, source, part, packed, updated_at, state)
			SELECT 'em_' || scattered, 'bird', 'er_1', false, at, CAST(` + state + ` AS ` + blobType + `) FROM made`,
	} {
		if _, err := db.Exec(with + statement); err != nil {
			b.Fatal(err)
		}
	}
	if blobType == "bytea" {
		if _, err := db.Exec(`ANALYZE`); err != nil { // A server that had grown to this size would have done that by itself.
			b.Fatal(err)
		}
	}
}
