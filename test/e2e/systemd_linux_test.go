package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/fakebird"
	"github.com/perch/perch/internal/testenv/rig"
)

// serviceUser is the id of "nobody", who stands in for the user and the group "perch".
const serviceUser = 65534

// unitSetting returns the value of a key in the systemd unit.
func unitSetting(t *testing.T, key string) string {
	t.Helper()
	for line := range strings.Lines(readFile(t, "../../deploy/perch.service")) {
		if value, found := strings.CutPrefix(line, key+"="); found {
			return strings.TrimSpace(value)
		}
	}
	t.Fatalf("the unit has no %s", key)
	return ""
}

// accessOf returns a file's owner, group and mode.
func accessOf(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d %o", stat.Uid, stat.Gid, info.Mode().Perm())
}

// installService lays out a machine as docs/install.md does, under a temporary folder. The
// result's process is the unit's command, run by the service's user. Its other commands are run by root.
func installService(t *testing.T) (p *rig.Perch, dataDir string) {
	p = rig.New(t)
	if os.Geteuid() != 0 {
		testenv.Missing(t, "the right to run a program as another user")
	}
	root, err := os.MkdirTemp("", "perch-test-") //nolint:usetesting // another user must be able to reach it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	install := func(args ...string) {
		if output, err := exec.Command("install", args...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	equal(t, "the unit's user", unitSetting(t, "User"), "perch")
	user := fmt.Sprint(serviceUser)
	command := strings.Fields(unitSetting(t, "ExecStart"))
	p.Dir = root + unitSetting(t, "WorkingDirectory")
	dataDir = root + "/var/lib/" + unitSetting(t, "StateDirectory")
	install("-d", root)
	program := root + "/usr/bin/" + command[0]
	install("-D", p.Program, program)
	install("-d", "-o", user, "-g", user, p.Dir)
	install("-d", "-o", user, "-g", user, "-m", unitSetting(t, "StateDirectoryMode"), dataDir)
	p.Program = program
	p.Env = append(p.Env, strings.Replace(unitSetting(t, "Environment"), "=", "="+root, 1))
	p.Process = testenv.NewProcess(t, func() *exec.Cmd {
		cmd := p.Command(command[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: serviceUser, Gid: serviceUser}}
		return cmd
	}, func() error { return p.Probe("/readyz") })
	return p, dataDir
}

func TestTheServiceCanReadWhatRootWrites(t *testing.T) {
	t.Parallel()
	p, dataDir := installService(t)
	fake := fakebird.New(t)
	p.Env = append(p.Env, "PERCH_SECRET=", "BIRD_API_KEY="+fakebird.APIKey, "BIRD_API_URL="+fake.URL)
	p.Run("init", p.Dir)
	app := rig.NewApp(t, nil)
	p.Write("perch.yaml", strings.Replace(readFile(t, p.Dir+"/perch.yaml"), "http://localhost:3000", app.URL, 1))
	p.Start()
	p.Run("send", "email.delivered")
	app.Await("", 1)

	secretFile := filepath.Join(p.Dir, "bird.secret")
	equal(t, "changing the mode", os.Chmod(secretFile, 0o640), nil)
	contains(t, p.Run("bird", "connect", p.URL), "has loaded the secret")
	contains(t, p.Run("bird", "rotate"), "has loaded the secret")
	equal(t, "the secret file", accessOf(t, secretFile), "65534:65534 640")

	backup := filepath.Join(t.TempDir(), "perch.tar.gz")
	p.Run("backup", backup)
	equal(t, "changing the group", os.Chown(backup, 0, serviceUser), nil)
	equal(t, "changing the mode", os.Chmod(backup, 0o640), nil)
	p.Run("backup", backup)
	equal(t, "the replaced backup", accessOf(t, backup), "0:65534 640")

	p.Stop()
	files, _ := filepath.Glob(filepath.Join(dataDir, "*"))
	for _, file := range files {
		equal(t, "emptying the data folder", os.RemoveAll(file), nil)
	}
	p.Run("restore", backup)
	p.Start()

	equal(t, "taking the secret away", os.Chown(secretFile, 0, 0), nil)
	p.Signal(syscall.SIGHUP)
	p.AwaitLog("give the file to the user that runs Perch, whose id is 65534", 1)
}

func TestAUserWithoutAnAccountGetsAShortError(t *testing.T) {
	t.Parallel()
	const unknownUser = 61234
	p, dataDir := installService(t)
	equal(t, "giving away the data folder", os.Chown(dataDir, unknownUser, unknownUser), nil)
	cmd := p.Command("serve")
	cmd.Env = append(cmd.Env, "USER=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: unknownUser, Gid: unknownUser}}
	output, _ := cmd.CombinedOutput()
	contains(t, string(output), "must run as a user that has an account")
}
