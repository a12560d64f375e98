package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// DevServer is Temporal's stock development server, on a file that outlives a restart.
type DevServer struct {
	*Process
	Address string
}

// Temporal starts "temporal server start-dev".
func Temporal(t testing.TB) *DevServer {
	t.Helper()
	program, address, file := Program(t, "temporal"), Address(), filepath.Join(t.TempDir(), "temporal.db")
	host, port, _ := net.SplitHostPort(address)
	server := &DevServer{Address: address, Process: NewProcess(t, func() *exec.Cmd {
		cmd := exec.Command(program, "server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", file)
		cmd.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
		return cmd
	}, func() error {
		return exec.Command(program, "operator", "namespace", "describe", "--address", address, "--namespace", "default").Run()
	})}
	server.Start()
	return server
}
