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

// Temporal starts "temporal server start-dev", with any dynamic settings given as key=value.
func Temporal(t testing.TB, settings ...string) *DevServer {
	t.Helper()
	program, address, file := Program(t, "temporal"), Address(), filepath.Join(t.TempDir(), "temporal.db")
	host, port, _ := net.SplitHostPort(address)
	server := &DevServer{Address: address, Process: NewProcess(t, func() *exec.Cmd {
		cmd := exec.Command(program, "server", "start-dev", "--headless", "--ip", host, "--port", port, "--db-filename", file)
		for _, setting := range settings {
			cmd.Args = append(cmd.Args, "--dynamic-config-value", setting)
		}
		cmd.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
		return cmd
	}, func() error {
		return exec.Command(program, "operator", "namespace", "describe", "--address", address, "--namespace", "default").Run()
	})}
	server.Start()
	return server
}
