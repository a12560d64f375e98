package testenv

import (
	"cmp"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Cluster is Temporal's production server on PostgreSQL, set up as docker-compose.yml does it.
type Cluster struct {
	*Process
	Postgres *Database
	// Address is the frontend's, and Namespace is ready for Perch.
	Address, Namespace string
	// Env is read at each start of the server, and ClientEnv by the check that it is up.
	Env, ClientEnv []string
}

// NewCluster builds the server and its schema tool from their module, and starts it.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	cli, services := Program(t, "temporal"), Compose(t)
	c := &Cluster{Postgres: Postgres(t), Address: Address(), Namespace: services["temporal-namespace"].Environment["TEMPORAL_NAMESPACE"]}
	database, _ := url.Parse(c.Postgres.URL)

	// The Compose file's own script makes the schema.
	bin, schema := t.TempDir(), services["temporal-schema"]
	if err := os.Symlink(goTool(t, "sql"), filepath.Join(bin, "temporal-sql-tool")); err != nil {
		t.Fatal(err)
	}
	schema.run(t, "PATH="+bin, "SQL_HOST="+database.Hostname(), "SQL_PORT="+database.Port())

	_, port, _ := net.SplitHostPort(c.Address)
	c.Env = append(services["temporal"].Env(), "POSTGRES_SEEDS="+database.Hostname(), "DB_PORT="+database.Port(), "BIND_ON_IP=127.0.0.1",
		"DYNAMIC_CONFIG_FILE_PATH="+filepath.Join(Root(), "deploy", "temporal.yaml"), "TEMPORAL_VERSION_CHECK_DISABLED=1", "TEMPORAL_ALLOW_NO_AUTH=true")
	for _, service := range []string{"FRONTEND", "INTERNAL_FRONTEND", "HISTORY", "MATCHING", "WORKER"} {
		for _, kind := range []string{"GRPC", "HTTP", "MEMBERSHIP"} {
			_, free, _ := net.SplitHostPort(Address())
			c.Env = append(c.Env, service+"_"+kind+"_PORT="+free)
		}
	}
	c.Env = append(c.Env, "FRONTEND_GRPC_PORT="+port)
	server := goTool(t, "server")
	c.Process = NewProcess(t, func() *exec.Cmd {
		cmd := exec.Command(server, "start")
		cmd.Env, cmd.Dir = c.Env, bin
		return cmd
	}, func() error {
		cmd := exec.Command(cli, "operator", "cluster", "health", "--address", c.Address)
		cmd.Env = append(os.Environ(), c.ClientEnv...)
		return cmd.Run()
	})
	c.Start()
	services["temporal-namespace"].run(t, "PATH="+filepath.Dir(cli), "TEMPORAL_ADDRESS="+c.Address)
	return c
}

// goTool gives the path of a tool in go.mod, built and cached.
func goTool(t testing.TB, name string) string {
	t.Helper()
	cmd := exec.Command("go", "tool", "-n", name)
	cmd.Dir, cmd.Stderr = Root(), os.Stderr
	path, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(path))
}

// Service is one of those in docker-compose.yml.
type Service struct {
	Environment    map[string]string
	Command, Ports []string
}

// Compose reads the services of docker-compose.yml.
func Compose(t testing.TB) map[string]Service {
	t.Helper()
	var file struct{ Services map[string]Service }
	written, err := os.ReadFile(filepath.Join(Root(), "docker-compose.yml"))
	if err = cmp.Or(err, yaml.Unmarshal(written, &file)); err != nil {
		t.Fatal(err)
	}
	return file.Services
}

// Env is the service's environment, with each variable at its default.
func (s Service) Env() (env []string) {
	for name, value := range s.Environment {
		if value = interpolate(value); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func interpolate(s string) string {
	return os.Expand(s, func(variable string) string {
		if variable == "$" {
			return "$"
		}
		_, fallback, _ := strings.Cut(variable, ":-")
		return fallback
	})
}

func (s Service) run(t testing.TB, env ...string) {
	t.Helper()
	cmd := exec.Command(s.Command[0], s.Command[1], interpolate(s.Command[2]))
	cmd.Env = append(s.Env(), append(env, "HOME="+t.TempDir())...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", s.Command, err, output)
	}
}
