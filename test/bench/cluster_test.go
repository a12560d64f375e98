package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// BenchmarkCluster measures one receiver and one worker on Temporal's production server and PostgreSQL, all on
// this machine. It reports the finishing rate, and each process's CPU time for one event.
func BenchmarkCluster(b *testing.B) {
	const warmUp, events = 100, 2000
	for _, steps := range []int{1, 3} {
		b.Run(fmt.Sprint(steps, "-steps"), func(b *testing.B) {
			cluster := testenv.NewCluster(b)
			app := newSink(b, steps)
			processes := map[string]*testenv.Process{"temporal": cluster.Process, "postgres": cluster.Postgres.Process}
			startNode := func(role string) *rig.Perch {
				node := startClusterNode(b, cluster, role, configFor(app, steps))
				processes[role] = node.Process
				return node
			}
			startNode("worker")
			receiver := startNode("receiver")
			requests := signedRequests(warmUp + events)
			finishingRate(b, receiver, app, requests[:warmUp])

			cpuBefore := map[string]float64{}
			for name, process := range processes {
				cpuBefore[name] = cpuSeconds(b, process.PID())
			}
			b.ReportMetric(finishingRate(b, receiver, app, requests[warmUp:]), "finished/s")
			for name, process := range processes {
				used := cpuSeconds(b, process.PID()) - cpuBefore[name]
				b.ReportMetric(used*1000/events, name+"-cpu-ms/event")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkPartitions measures one receiver and one worker on task queues of four partitions, which is Temporal's
// default. It reports the finishing rate, and the longest gap between two calls at the app. A backlog that stands
// still shows as a long gap. That depends on chance, so run the benchmark several times.
func BenchmarkPartitions(b *testing.B) {
	const warmUp, events = 100, 2000
	cluster := testenv.NewCluster(b, "DYNAMIC_CONFIG_FILE_PATH="+withFourPartitions(b))
	app := newSink(b, 1)
	startClusterNode(b, cluster, "worker", configFor(app, 1))
	receiver := startClusterNode(b, cluster, "receiver", configFor(app, 1))
	requests := signedRequests(warmUp + events)
	finishingRate(b, receiver, app, requests[:warmUp])

	sent := sendLoad(b, receiver.URL, requests[warmUp:])
	last := app.await(b, 1)
	var longestGap time.Duration
	for range events - 1 {
		call := app.await(b, 1)
		longestGap = max(longestGap, call.Sub(last))
		last = call
	}
	b.ReportMetric(events/last.Sub(sent.started).Seconds(), "finished/s")
	b.ReportMetric(longestGap.Seconds(), "longest-gap-s")
	b.ReportMetric(0, "ns/op")
}

// withFourPartitions returns the path of a copy of deploy/temporal.yaml that sets four partitions.
func withFourPartitions(b *testing.B) string {
	deployed, err := os.ReadFile(filepath.Join(testenv.Root(), "deploy", "temporal.yaml"))
	if err != nil {
		b.Fatal(err)
	}
	changed := regexp.MustCompile(`(Partitions:\s+- value:) \d+`).ReplaceAll(deployed, []byte("$1 4"))
	path := filepath.Join(b.TempDir(), "temporal.yaml")
	if err := os.WriteFile(path, changed, 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

func startClusterNode(b *testing.B, cluster *testenv.Cluster, role, config string) *rig.Perch {
	node := rig.Node(b, cluster, role)
	node.Write("perch.yaml", config)
	node.Start()
	return node
}

// cpuSeconds returns the CPU time used by a process and its children, including children that have ended.
func cpuSeconds(b *testing.B, pid int) (total float64) {
	processes, err := procfs.AllProcs()
	if err != nil {
		b.Skip("processor time is measured on Linux only")
	}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil {
			continue // The process has just ended.
		}
		if stat.PID == pid || stat.PPID == pid {
			const ticksPerSecond = 100
			total += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return total
}
