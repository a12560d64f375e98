package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

func TestFirstRunNeedsNoSetup(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Env = slices.DeleteFunc(p.Env, func(v string) bool { return strings.HasPrefix(v, "PERCH_SECRET=") })
	p.Start()
	p.AwaitLog("perch events list", 1)
	contains(t, p.Output(), p.URL+"/webhooks/bird", "http://"+p.UI,
		"a development secret is in use", "perch send email.delivered")
	data, err := os.Stat(filepath.Join(p.Dir, "perch-data"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the data folder's mode", data.Mode().Perm(), 0o700)

	p.Run("send", "email.delivered", "--id", "first")
	p.Stop()
	p.Start() // The development secret is the same after a restart.
	p.Write("events.jsonl", "\ufeff{\"type\":\"a\"}\r\n\r\n{\"type\":\"b\"}\r\n")
	sent := p.Run("send", "events.jsonl", "--id", "file", "--repeat", "2", "--shuffle")
	equal(t, "requests", strings.Count(sent, "204"), 4)
	expectFailure(t, p, 1, "401", "send", "sms.sent", "--bad-signature")
	p.AwaitLog("no secret matches", 1)
	p.AwaitCount(plan.Done, 3)
	equal(t, "a body from the file", p.Run("events", "show", "file-2", "--body"), `{"type":"b"}`)
	p.Run("send", "*")
	p.AwaitCount(plan.Done, 3+65)
}

func TestServeSaysInOneLineWhyItCannotStart(t *testing.T) {
	t.Parallel()
	running, _ := startForwarding(t, nil)
	newer := t.TempDir()
	if err := os.WriteFile(filepath.Join(newer, "format"), []byte("99\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flag, message string
		code          int
	}{
		{"--data=" + filepath.Join(running.Dir, "perch-data"), "is in use by another Perch", 1},
		{"--data=" + newer, "from a newer Perch", 1},
		{"--listen=" + running.Admin, "choose another address with --listen", 1},
		{"--admin-listen=" + running.Admin, "choose another address with --admin-listen", 1},
		{"--temporal-listen=" + running.Temporal, "choose another address with --temporal-listen", 1},
		{"--ui-listen=" + running.UI, "choose another address with --ui-listen", 1},
		{"--admin-listen=0.0.0.0:0", "must be on loopback", 2},
		{"--secret=", "PERCH_SECRET is empty", 2},
		{"--secret=whsec_", "the secret is empty", 2},
		{"--forward=localhost:3000", "--forward must be a URL", 2},
		{"--config=absent.yaml", "absent.yaml", 2},
	} {
		outcome := rig.New(t).Try("serve", c.flag)
		equal(t, c.flag, outcome.Code, c.code)
		equal(t, "lines for "+c.flag, strings.Count(outcome.Stderr, "\n"), 1)
		contains(t, outcome.Stderr, c.message)
	}
}

func TestSIGTERMLetsAnAttemptFinish(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	p, app := startForwarding(t, func(http.ResponseWriter, *http.Request, rig.Call) { <-release })
	p.Send("msg_1", `{"type":"t"}`)
	app.Await("", 1)
	p.Signal(syscall.SIGTERM)
	p.AwaitLog("draining", 1)
	close(release)
	equal(t, "the exit code", p.Wait(), 0)
	p.Start()
	p.Await("msg_1", plan.Done)
	equal(t, "calls", len(app.Calls("")), 1)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	output := strings.Join(strings.Fields(p.Run("demo", "--exit")), " ")
	contains(t, output, "msg_forged email.complained 401", "msg_bounce done 503 503 200", "msg_sent done 503 200", "Status delivered")
	left, _ := os.ReadDir(p.Dir)
	equal(t, "files left in the working folder", len(left), 0)
}

func TestStarterProject(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Run("init")
	expectFailure(t, p, 1, "nothing was written", "init")
	contains(t, p.Run("check"), "perch.yaml is valid")
	contains(t, p.Run("test"), "2 cases passed")
	contains(t, p.Run("explain", "sms.sent"), "tell-the-app", "the type is not email.bounced")
	contains(t, p.Run("version"), "Temporal SDK")
	contains(t, p.Run("completion", "bash"), "__start_perch")
	contains(t, p.Run("serve", "--help"), "$PERCH_LISTEN")
	expectFailure(t, p, 2, "unknown flag", "serve", "--lisen=x")

	p.Write("broken.yaml", appConfig+"  h:\n    on: t\n    steps: [{id: a, http: {to: ap}}]\n")
	expectFailure(t, p, 2, `broken.yaml:10: handlers.h.steps[0].http.to: there is no destination "ap"; did you mean "app"?`,
		"check", "--config=broken.yaml", "--no-secrets")
	expectFailure(t, p, 1, "no Perch answers", "events", "list")
}

func TestCheckRefusesWhatServeWouldWithoutAStore(t *testing.T) {
	t.Parallel()
	p := rig.New(t)
	p.Env = append(p.Env, "APP_URL=http://localhost:3000")
	p.Write("perch.yaml", appConfig+"  h:\n    on: sms.sent\n    steps: [{id: a, wait: {for: sms.delivered, timeout: 1h}}]\n")
	for _, command := range []string{"check", "serve"} {
		expectFailure(t, p, 2, "needs a store", command, "--store", "none")
	}
	p.Run("check", "--store", "none", "--role", "receiver", "--temporal", "localhost:7233")
	p.Run("check", "--temporal", "localhost:7233")
}

func TestRolesShareAStockTemporal(t *testing.T) {
	t.Parallel()
	temporal := testenv.Temporal(t)
	front, app := startForwarding(t, nil, "--temporal", temporal.Address, "--role", "receiver")
	front.Send("msg_1", `{"type":"t"}`)
	front.AwaitCount(plan.Running, 1)
	back := rig.New(t, "--temporal", temporal.Address, "--role", "worker", "--forward", app.URL)
	back.Start()
	equal(t, "a webhook to a worker", back.Post(rig.Delivery{ID: "msg_2", Body: `{"type":"t"}`}), 404)
	front.Await("msg_1", plan.Done)
	equal(t, "the handler", rig.JSON[ops.Detail](front, "events", "show", "msg_1")[0].Handlers[0].Name, "forward")
	contains(t, front.Output(), "retention is under 7 days")
	expectFailure(t, front, 1, "keeps no statuses", "status", "sms_1")
}
