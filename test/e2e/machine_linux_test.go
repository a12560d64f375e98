package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/perch/perch/internal/testenv"
)

// machine is a throwaway copy of this machine, in which a test may install packages and use any port.
// Its files are an overlay on this machine's, and its only network is its own loopback.
type machine struct {
	t *testing.T
	// holder is the process that keeps the namespaces alive.
	holder *testenv.Process
}

// machineScript takes an empty folder, and the folder that the machine sees as /mnt.
const machineScript = `
ip link set lo up
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir changes work root
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work root
mount --rbind /dev root/dev
mount --rbind /proc root/proc
mount -t tmpfs tmpfs root/run
mount -t tmpfs tmpfs root/tmp
mount --bind -o ro "$2" root/mnt
exec chroot root sh -c 'echo started; exec sleep infinity'
`

func newMachine(t *testing.T, shared string) *machine {
	unshare := testenv.Program(t, "unshare")
	testenv.Program(t, "ip")
	if exec.Command(unshare, "--mount", "--net", "true").Run() != nil {
		testenv.Missing(t, "the right to make namespaces")
	}
	m := &machine{t: t}
	dir := t.TempDir()
	m.holder = testenv.NewProcess(t, func() *exec.Cmd {
		return exec.Command(unshare, "--mount", "--net", "sh", "-ec", machineScript, "sh", dir, shared)
	}, func() error {
		if output := m.holder.Output(); output != "started\n" {
			return fmt.Errorf("the machine has printed %q", output)
		}
		return nil
	})
	m.holder.Start()
	return m
}

// command returns a command that runs a shell script as the machine's root.
func (m *machine) command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--target", fmt.Sprint(m.holder.PID()), "--mount", "--net", "--root", "--wd", "sh", "-ec", script)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	return cmd
}

// run runs a script that must succeed, and returns all that it prints.
func (m *machine) run(script string) string {
	m.t.Helper()
	output, err := m.command(script).CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// await repeats a script until it succeeds.
func (m *machine) await(script string) {
	m.t.Helper()
	testenv.Eventually(m.t, func() error { return m.try(script) })
}

func (m *machine) try(script string) error {
	if output, err := m.command(script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

// start runs a script in the background, and waits until something listens on the port.
func (m *machine) start(script string, port int) *testenv.Process {
	m.t.Helper()
	process := testenv.NewProcess(m.t, func() *exec.Cmd { return m.command(script) }, func() error {
		return m.try(fmt.Sprintf("ss -Hltn sport = %d | grep -q .", port))
	})
	process.Start()
	return process
}

// path returns the path by which this process reaches one of the machine's files.
func (m *machine) path(inside string) string {
	return fmt.Sprintf("/proc/%d/root%s", m.holder.PID(), inside)
}

func (m *machine) write(path, content string) {
	m.t.Helper()
	if err := os.WriteFile(m.path(path), []byte(content), 0o644); err != nil {
		m.t.Fatal(err)
	}
}
