package e2e

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/perch/perch/internal/testenv"
)

const chart = "../../deploy/helm/perch"

// These are the arguments that give the chart each of its shapes, with every option on.
var (
	embeddedShape = []string{"--set", "secrets.files=perch-files,secrets.env=perch-env,prometheus.enabled=true"}
	clusterShape  = slices.Concat(embeddedShape, []string{"--set", "mode=cluster,temporal.address=temporal:7233"})
)

// manifest has the fields of a Kubernetes object that the tests read.
type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct{ Containers []container }
		}
	}
	// text is the whole object.
	text string
}

type container struct {
	Args []string
	Env  []struct{ Name, Value string }

	VolumeMounts []struct {
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

// helm runs a command of Helm on the chart, and returns its standard output.
func helm(t *testing.T, command, config string, args ...string) (string, error) {
	configFile := filepath.Join(t.TempDir(), "perch.yaml")
	equal(t, "saving the config", os.WriteFile(configFile, []byte(config), 0o600), nil)
	required := []string{command, chart, "--set-file", "config=" + configFile, "--set", "image.repository=registry.example.com/perch,image.tag=1.0"}
	cmd := exec.Command(testenv.Program(t, "helm"), append(required, args...)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", errors.New(string(output) + stderr.String())
	}
	return string(output), nil
}

func renderChart(t *testing.T, config string, args ...string) (manifests []manifest) {
	t.Helper()
	output, err := helm(t, "template", config, args...)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := yaml.NewDecoder(strings.NewReader(output)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return manifests
		} else if err != nil {
			t.Fatal(err)
		}
		text, _ := yaml.Marshal(&node)
		m := manifest{text: string(text)}
		equal(t, "reading a manifest", node.Decode(&m), nil)
		manifests = append(manifests, m)
	}
}

func manifestOf(t *testing.T, manifests []manifest, kind string) manifest {
	t.Helper()
	i := slices.IndexFunc(manifests, func(m manifest) bool { return m.Kind == kind })
	if i < 0 {
		t.Fatalf("the chart has no %s", kind)
	}
	return manifests[i]
}

func TestTheChartLints(t *testing.T) {
	t.Parallel()
	for _, shape := range [][]string{nil, embeddedShape, clusterShape} {
		_, err := helm(t, "lint", birdSource, append([]string{"--strict"}, shape...)...)
		equal(t, "linting", err, nil)
	}
}

func TestTheChartNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"mode=cluster":                         "needs temporal.address",
		"mode=cluster,temporal.address=t:7233": "with the key PERCH_STORE",
		"prometheus.enabled=true":              "with the key PERCH_ADMIN_TOKEN",
		"mode=clustre":                         "mode",
		"worker.replicas=3":                    "worker",
	} {
		_, err := helm(t, "template", birdSource, "--set", values)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}

func TestTheChartHasTheAlertRules(t *testing.T) {
	t.Parallel()
	type rules struct{ Groups []map[string]any }
	var rendered struct{ Spec rules }
	var want rules
	rule := manifestOf(t, renderChart(t, birdSource, embeddedShape...), "PrometheusRule")
	equal(t, "reading the chart's rules", yaml.Unmarshal([]byte(rule.text), &rendered), nil)
	equal(t, "reading the rules", yaml.Unmarshal([]byte(readFile(t, "../../deploy/prometheus-rules.yaml")), &want), nil)
	equal(t, "the rules", rendered.Spec, want)
}

// Kubernetes' own API server checks each field, and checks the pods against its "restricted" security standard.
func TestKubernetesAcceptsTheChart(t *testing.T) {
	t.Parallel()
	api := testenv.NewKubernetesAPI(t)
	api.Kubectl("", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
	for _, shape := range [][]string{nil, embeddedShape, clusterShape} {
		var texts []string
		for _, m := range renderChart(t, birdSource, shape...) {
			// Only a cluster with the Prometheus Operator knows these two kinds.
			if m.Kind != "PodMonitor" && m.Kind != "PrometheusRule" {
				texts = append(texts, m.text)
			}
		}
		output := api.Kubectl(strings.Join(texts, "---\n"), "apply", "--filename=-", "--dry-run=server", "--validate=strict", "--warnings-as-errors")
		equal(t, "objects that were accepted", strings.Count(output, "created"), len(texts))
	}
}
