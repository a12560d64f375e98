package e2e

import (
	"flag"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

var dist = flag.String("dist", "", "test the packages that make dist has written to this `folder`")

// packageTestBinary packages the tests' own binary, because a static one takes many minutes to compile.
func packageTestBinary(t *testing.T) (dir string) {
	dir = t.TempDir()
	cmd := exec.Command("go", "run", ".", "-binary", rig.Build(t, "cmd/perch"), "-out", dir)
	cmd.Dir = filepath.Join(testenv.Root(), "deploy", "dist")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// packageFile is a shell pattern for one of this machine's packages, as a [machine] sees it.
func packageFile(extension string) string { return "/mnt/perch_*_linux_" + runtime.GOARCH + extension }

func TestPackages(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "dpkg")
	dir := *dist
	if dir == "" {
		dir = packageTestBinary(t)
	}
	t.Run("archive", func(t *testing.T) { checkArchive(t, newMachine(t, dir)) })
	t.Run("deb", func(t *testing.T) {
		checkPackage(t, newMachine(t, dir), "dpkg --install "+packageFile(".deb"), "dpkg --purge perch")
	})
	t.Run("rpm", func(t *testing.T) {
		testenv.Program(t, "rpm")
		checkPackage(t, newMachine(t, dir), "rpm --upgrade --force --nodeps "+packageFile(".rpm"), "rpm --erase perch")
	})
	t.Run("tutorial", func(t *testing.T) {
		m := newMachine(t, dir)
		m.run("dpkg --install " + packageFile(".deb"))
		followTutorial(t, m)
	})
}

func checkArchive(t *testing.T, m *machine) {
	equal(t, "files with a good checksum", strings.Count(m.run("cd /mnt; sha256sum --check SHA256SUMS"), ": OK") >= 3, true)
	m.run("cd /tmp; tar -xzf " + packageFile(".tar.gz") + "; mv perch_* unpacked")
	contains(t, m.run("/tmp/unpacked/perch demo --exit"), "duplicate")
	contains(t, m.run("cat /tmp/unpacked/THIRD_PARTY_LICENSES"), "go.temporal.io/server v", "The Go standard library", "Apache License")
	contains(t, m.run("cat /tmp/unpacked/man/perch-serve.1"), ".TH", "/webhooks/<scheme>")
	contains(t, m.run("cat /tmp/unpacked/man/perch-status.1"), "\n<email_id>/<recipient_id>")
	m.run("cd /tmp/unpacked; test -f SECURITY.md; test -f deploy/helm/perch/prometheus-rules.yaml; cd examples/orders; ../../perch test")
	equal(t, "the starter files", m.run("ls /tmp/unpacked/starter"), "cases.yaml\nperch.schema.json\nperch.yaml\n")

	m.start("cd /tmp; exec unpacked/perch serve", 8080)
	m.await("cd /tmp; unpacked/perch send email.delivered --id msg_1")
	m.await("/tmp/unpacked/perch events list --state done | grep msg_1")
}

// checkPackage installs a package, runs the service, and then upgrades and removes the package.
func checkPackage(t *testing.T, m *machine, install, remove string) {
	// This runs the unit's command as systemd would, but without its sandbox.
	serve := "cd " + unitSetting(t, "WorkingDirectory") + "; export " + unitSetting(t, "Environment") +
		"; exec setpriv --reuid=perch --regid=perch --clear-groups " + unitSetting(t, "ExecStart")
	const showEvent = "perch events show msg_1 | grep email.delivered"

	m.run(install)
	m.run("test -f /usr/lib/systemd/system/perch.service; test -f /usr/share/licenses/perch/THIRD_PARTY_LICENSES")
	m.run("cd /usr/share/doc/perch; test -f README.md; test -f deploy/helm/perch/templates/service.yaml")
	m.run("bash -c 'source /usr/share/bash-completion/completions/perch; complete -p perch'")
	contains(t, m.run("cd /etc/perch; perch test"), "2 cases passed")
	contains(t, m.run("cd /tmp; perch demo --exit"), "duplicate")
	service := m.start(serve, 8080)
	m.await("cd /etc/perch; perch send email.delivered --id msg_1")
	m.await(showEvent)
	service.Stop()

	const listKept = "cat /etc/perch/perch.yaml /etc/perch/bird.secret; sha256sum /var/lib/perch/*.db"
	m.run("echo '# an edit' >> /etc/perch/perch.yaml")
	before := m.run(listKept)
	m.run(install)
	equal(t, "the files after an upgrade", m.run(listKept), before)

	m.run(remove)
	m.run("test ! -e /usr/bin/perch")
	m.run(install)
	m.start(serve, 8080)
	m.await(showEvent)
}
