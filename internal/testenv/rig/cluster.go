package rig

import (
	"testing"

	"github.com/perch/perch/internal/testenv"
)

// Node returns a Perch, not yet started, with the settings that docker-compose.yml
// gives the service "receiver" or "worker".
func Node(t testing.TB, cluster *testenv.Cluster, service string) *Perch {
	t.Helper()
	p := New(t)
	p.Env = append(testenv.Compose(t)[service].Env(), p.Env...)
	p.Env = append(p.Env, "PERCH_TEMPORAL="+cluster.Address, "PERCH_STORE="+cluster.Postgres.URL)
	return p
}
