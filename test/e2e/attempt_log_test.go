package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/attemptlog"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

func attemptsOf(p *rig.Perch, id string, flags ...string) []attemptlog.Attempt {
	return rig.JSON[ops.Attempts](p, append([]string{"events", "show", id, "--attempts"}, flags...)...)[0].Attempts
}

func TestAnAttemptShowsWhatWasSentAndAnswered(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, store string) {
		const token = "tok_0123456789"
		app := rig.NewApp(t, func(w http.ResponseWriter, _ *http.Request, _ rig.Call) {
			w.Header().Set("X-Request-Id", "req_7")
			w.Header().Set("Set-Cookie", "session=private")
			w.WriteHeader(http.StatusServiceUnavailable)
			// The second token would be cut in half at 16 KiB.
			_, _ = io.WriteString(w, "refused "+token+strings.Repeat(".", attemptlog.MaxBody-26)+token+strings.Repeat(".", 50_000))
		})
		db := testenv.SQLite(t)
		execute(t, db, `CREATE TABLE seen (address text, n integer)`)
		p := rig.Serve(t, birdSource+`
destinations:
  app: {http: {url: env:APP_URL, headers: {Authorization: Bearer env:TOKEN, X-Team: blue}}}
  db: {sql: {url: env:DB_URL}}
handlers:
  h:
    on: t
    steps:
      - {id: save, sql: {to: db, query: "INSERT INTO seen VALUES (?, ?)", args: ["${{ event.data.to }}", "${{ event.data.n }}"]}}
      - {id: post, http: {to: app, path: /post}, retry: {attempts: 30, wait: 10ms, max_wait: 10ms}}
`, store, "APP_URL="+app.URL, "DB_URL="+db.URL, "TOKEN="+token, "PERCH_ENCRYPTION_KEY="+keyA)
		body := envelope("t", `{"to":"o'hara@example.com", "n":9007199254740993, "note":"$(touch x) @y"}`)
		p.Send("msg_1", body)
		p.Await("msg_1", plan.Failed)

		attempts := attemptsOf(p, "msg_1")
		var numbers []int
		for _, a := range attempts[1:] {
			numbers = append(numbers, a.Number)
		}
		equal(t, "the attempts that are kept", fmt.Sprint(numbers), "[1 2 3 4 5 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30]")
		equal(t, "the arguments", attempts[0].SQL.Args, []string{`"o'hara@example.com"`, "9007199254740993"})
		equal(t, "attempts of one step", len(attemptsOf(p, "msg_1", "--step", "h/save")), 1)

		first, last := attempts[1], attempts[len(attempts)-1]
		equal(t, "the request", first.Request.Method+" "+first.Request.URL+" "+first.Request.Body, "POST "+app.URL+"/post "+body)
		equal(t, "the key", first.Request.Headers["idempotency-key"], app.Calls("")[0].Key)
		equal(t, "the credential", first.Request.Headers["authorization"], "Bearer [redacted]")
		equal(t, "the response", fmt.Sprint(first.Response.Status, first.Response.Headers["x-request-id"]), "503req_7")
		equal(t, "the body is cut", first.Response.Truncated && len(first.Response.Body) <= attemptlog.MaxBody, true)
		equal(t, "another attempt follows the first, and none the last", first.NextAt.After(first.At) && last.NextAt.IsZero(), true)
		shown := p.Run("events", "show", "msg_1", "--attempts")
		contains(t, shown, "h/post, attempt 30", "< 503 Service Unavailable", "refused [redacted]", "argument 2: 9007199254740993")
		for _, secret := range []string{"tok_0", "session=private"} {
			equal(t, secret+" is shown", strings.Contains(shown+p.Run("events", "show", "msg_1", "--attempts", "--json"), secret), false)
		}

		command := exec.Command("sh", "-c", strings.ReplaceAll(p.Run("events", "show", "msg_1", "--curl"), "[redacted]", token))
		command.Env = []string{"PATH=" + filepath.Dir(testenv.Program(t, "curl"))}
		equal(t, "running the curl command", command.Run(), nil)
		original, repeated := app.Calls("")[0], app.Calls("")[30]
		equal(t, "what curl sent", []string{repeated.Body, repeated.Key, repeated.Header.Get("Authorization"), repeated.Header.Get("X-Team")},
			[]string{original.Body, original.Key, "Bearer " + token, "blue"})
		p.Stop()
		checkFolderLacks(t, p, "req_7", "hara@example.com")
	})
}

func TestAnAttemptThatACrashCutShortStaysInTheLog(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, func(_ http.ResponseWriter, r *http.Request, _ rig.Call) { <-r.Context().Done() })
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL)
	p.Send("msg_1", envelope("t", "{}"))
	testenv.Eventually(t, func() error {
		if len(attemptsOf(p, "msg_1")) == 0 {
			return errors.New("the attempt in flight is not listed")
		}
		return nil
	})
	p.Kill()
	p.Start()
	cutShort := attemptsOf(p, "msg_1")[0]
	equal(t, "the attempt", fmt.Sprint(cutShort.Unfinished, " ", cutShort.Request.URL), "true "+app.URL+"/post")
}

func TestAnEventWithoutAResourceDoesNotWaitForTheStore(t *testing.T) {
	t.Parallel()
	postgres := testenv.Postgres(t)
	app := rig.NewApp(t, nil)
	p := rig.Serve(t, manyEventsConfig, "APP_URL="+app.URL, "PERCH_STORE="+postgres.URL)
	p.Send("before", envelope("t", `{"order_id":"ord_1"}`))
	p.Await("before", plan.Done)
	postgres.Stop()
	p.Send("during", envelope("t", `{"order_id":"ord_1"}`))
	app.Await("", 2)
	awaitMetric(t, p, "perch_store_up 0")

	p.Stop()
	postgres.Start()
	p.Start()
	testenv.Eventually(t, func() error {
		if found := foundEvents(p, "ord_1"); len(found) != 2 {
			return fmt.Errorf("the log has %q", found)
		}
		return nil
	})
}
