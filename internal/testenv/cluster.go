package testenv

import (
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Cluster is Temporal's production server on PostgreSQL, set up as docker-compose.yml sets it up.
type Cluster struct {
	*Process
	Postgres *Database
	// Address is the address of Temporal's frontend.
	Address string
	// Namespace is a namespace that has been created for Perch.
	Namespace string
	// Env is the server's environment. It is read each time the server starts.
	Env []string
	// ClientEnv is added to the environment of the health check, for example to give it TLS settings.
	ClientEnv []string
}

// NewCluster starts PostgreSQL and Temporal's server, and creates the schema and the namespace with the
// scripts in docker-compose.yml. The server and its schema tool are built from the tools in go.mod.
// The variables in env override those that the server would otherwise get.
func NewCluster(t testing.TB, env ...string) *Cluster {
	t.Helper()
	cli := Program(t, "temporal")
	services := Compose(t)
	c := &Cluster{
		Postgres:  Postgres(t),
		Address:   Address(),
		Namespace: services["temporal-namespace"].Environment["TEMPORAL_NAMESPACE"],
	}
	database, _ := url.Parse(c.Postgres.URL)

	binDir := t.TempDir()
	if err := os.Symlink(goTool(t, "sql"), filepath.Join(binDir, "temporal-sql-tool")); err != nil {
		t.Fatal(err)
	}
	services["temporal-schema"].run(t, "PATH="+binDir, "SQL_HOST="+database.Hostname(), "SQL_PORT="+database.Port())

	c.Env = append(services["temporal"].Env(),
		"POSTGRES_SEEDS="+database.Hostname(),
		"DB_PORT="+database.Port(),
		"BIND_ON_IP=127.0.0.1",
		"DYNAMIC_CONFIG_FILE_PATH="+filepath.Join(Root(), "deploy", "temporal.yaml"),
		"TEMPORAL_VERSION_CHECK_DISABLED=1",
		"TEMPORAL_ALLOW_NO_AUTH=true",
	)
	c.Env = append(c.Env, portSettings(c.Address)...)
	c.Env = append(c.Env, env...)

	server := goTool(t, "server")
	command := func() *exec.Cmd {
		cmd := exec.Command(server, "start")
		cmd.Env = c.Env
		cmd.Dir = binDir
		return cmd
	}
	ready := func() error {
		cmd := exec.Command(cli, "operator", "cluster", "health", "--address", c.Address)
		cmd.Env = append(os.Environ(), c.ClientEnv...)
		return cmd.Run()
	}
	c.Process = NewProcess(t, command, ready)
	c.Start()
	services["temporal-namespace"].run(t, "PATH="+filepath.Dir(cli), "TEMPORAL_ADDRESS="+c.Address)
	return c
}

// portSettings returns environment variables that give each of the server's listeners a free port. The last
// one overrides an earlier one, so that the frontend serves gRPC at the given address.
func portSettings(frontend string) (env []string) {
	for _, service := range []string{"FRONTEND", "INTERNAL_FRONTEND", "HISTORY", "MATCHING", "WORKER"} {
		for _, kind := range []string{"GRPC", "HTTP", "MEMBERSHIP"} {
			_, port, _ := net.SplitHostPort(Address())
			env = append(env, service+"_"+kind+"_PORT="+port)
		}
	}
	_, port, _ := net.SplitHostPort(frontend)
	return append(env, "FRONTEND_GRPC_PORT="+port)
}

// goTool builds a tool that go.mod lists, and returns its path in Go's build cache.
func goTool(t testing.TB, name string) string {
	t.Helper()
	cmd := exec.Command("go", "tool", "-n", name)
	cmd.Dir = Root()
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(path))
}
