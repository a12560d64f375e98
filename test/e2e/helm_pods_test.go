package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/internal/plan"
	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

const podConfig = `
sources: {bird: {scheme: bird, secrets: [file:/secrets/bird]}}
destinations: {app: {http: {url: env:APP_URL}}}
handlers: {h: {on: "*", steps: [{id: post, http: {to: app, path: /first}}]}}
`

// pod runs a rendered container as a process. Each of its volumes is a folder under the process's own.
type pod struct {
	*rig.Perch
	t *testing.T
}

// startPod starts the container of a workload. The variables in secret stand for the Secret that secrets.env names.
func startPod(t *testing.T, manifests []manifest, kind string, secret ...string) pod {
	c := manifestOf(t, manifests, kind).Spec.Template.Spec.Containers[0]
	equal(t, "the command", c.Args[0], "serve")
	p := pod{Perch: rig.New(t, c.Args[1:]...), t: t}
	env := secret
	for _, variable := range c.Env {
		for _, mount := range c.VolumeMounts {
			if strings.HasPrefix(variable.Value, mount.MountPath+"/") {
				variable.Value = p.Dir + variable.Value
				break
			}
		}
		if variable.Value != "" {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	// The rig's variables come last, so that its free ports replace the chart's.
	p.Env = slices.Concat(env, p.Env)
	p.project("secrets", "bird", rig.Secret)
	p.projectConfig(manifestOf(t, manifests, "ConfigMap").Data["perch.yaml"])
	p.Start()
	for _, probe := range []probe{c.Startup, c.Liveness, c.Readiness} {
		testenv.Eventually(t, func() error { return p.Probe(probe.Get.Path) })
	}
	return p
}

func (p pod) projectConfig(config string) {
	p.project("config", "perch.yaml", strings.ReplaceAll(config, "file:/", "file:"+p.Dir+"/"))
}

// project writes a volume's file as the kubelet does: into a new folder, to which it then switches a link.
func (p pod) project(volume, name, content string) {
	dir := filepath.Join(p.Dir, volume)
	equal(p.t, "making the volume", os.MkdirAll(dir, 0o750), nil)
	version, _ := os.MkdirTemp(dir, "..version")
	equal(p.t, "writing", os.WriteFile(filepath.Join(version, name), []byte(content), 0o440), nil)
	equal(p.t, "linking", os.Symlink(filepath.Base(version), filepath.Join(dir, "..data_tmp")), nil)
	equal(p.t, "switching", os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")), nil)
	_ = os.Symlink("..data/"+name, filepath.Join(dir, name)) // It exists after the first time.
}

func TestTheChartsEmbeddedPodRuns(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	p := startPod(t, renderChart(t, podConfig, embeddedShape...), "StatefulSet", "APP_URL="+app.URL)
	p.Send("msg_1", smsEvent("sent", "sms_1"))
	p.Await("msg_1", plan.Done)

	p.projectConfig(strings.Replace(podConfig, "/first", "/second", 1))
	p.AwaitLog("config reloaded", 1)
	p.Send("msg_2", smsEvent("sent", "sms_2"))
	app.Await("/second", 1)
	_, err := os.Stat(filepath.Join(p.Dir, "data", "perch", "temporal.db"))
	equal(t, "finding the data on the volume", err, nil)
}

func TestTheChartsClusterRunsAndScalesDown(t *testing.T) {
	t.Parallel()
	app := rig.NewApp(t, nil)
	cluster := testenv.NewCluster(t)
	manifests := renderChart(t, podConfig, append(slices.Clone(clusterShape), "--set", "temporal.address="+cluster.Address)...)
	secret := []string{"APP_URL=" + app.URL, "PERCH_STORE=" + cluster.Postgres.URL}
	startPod(t, manifests, "Deployment", secret...)
	receiver := startPod(t, manifests, "StatefulSet", secret...)
	receiver.Send("msg_1", smsEvent("sent", "sms_1"))
	app.Await("/first", 1)

	// A receiver that goes too early says so, and its event is handled once it is back.
	const warning = "the spool still holds events"
	cluster.Kill()
	receiver.Send("msg_2", smsEvent("sent", "sms_2"))
	contains(t, receiver.Try("doctor").Stdout, " 1 event waiting")
	receiver.Stop()
	contains(t, receiver.Output(), warning)
	cluster.Start()
	receiver.Start()
	app.Await("/first", 2)

	testenv.Eventually(t, func() error {
		if findings := receiver.Try("doctor").Stdout; !strings.Contains(findings, " 0 events waiting") {
			return errors.New(findings)
		}
		return nil
	})
	receiver.Stop()
	equal(t, "warnings", strings.Count(receiver.Output(), warning), 1)
	equal(t, "stops with an empty spool", strings.Count(receiver.Output(), "the spool is empty"), 1)
}
