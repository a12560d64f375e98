package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// KubernetesAPI is Kubernetes' API server on etcd. It has no nodes and no controllers, so it runs nothing.
type KubernetesAPI struct {
	t       testing.TB
	kubectl string
	address string
	dir     string
}

const kubernetesToken = "the-token-of-the-tests"

// NewKubernetesAPI starts etcd and the API server on loopback.
func NewKubernetesAPI(t testing.TB) *KubernetesAPI {
	t.Helper()
	api := &KubernetesAPI{t: t, kubectl: Program(t, "kubectl"), address: Address(), dir: t.TempDir()}
	server := Program(t, "kube-apiserver")
	etcd := startEtcd(t)

	tokens := filepath.Join(api.dir, "tokens.csv")
	if err := os.WriteFile(tokens, []byte(kubernetesToken+",test,1,system:masters\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	// The server makes this key for its own certificate, before it needs one for service accounts.
	key := filepath.Join(api.dir, "apiserver.key")
	host, port, _ := net.SplitHostPort(api.address)
	NewProcess(t, func() *exec.Cmd {
		return exec.Command(server, "--etcd-servers="+etcd, "--cert-dir="+api.dir, "--token-auth-file="+tokens,
			"--bind-address="+host, "--secure-port="+port, "--advertise-address="+host, "--endpoint-reconciler-type=none",
			"--service-account-key-file="+key, "--service-account-signing-key-file="+key,
			"--service-account-issuer=https://"+api.address, "--service-cluster-ip-range=10.0.0.0/24")
	}, func() error { return api.command("get", "namespace", "default").Run() }).Start()
	return api
}

func startEtcd(t testing.TB) (url string) {
	program := Program(t, "etcd")
	address := Address()
	url = "http://" + address
	dir := t.TempDir()
	NewProcess(t, func() *exec.Cmd {
		return exec.Command(program, "--data-dir="+dir, "--listen-peer-urls=http://"+Address(),
			"--listen-client-urls="+url, "--advertise-client-urls="+url)
	}, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}).Start()
	return url
}

func (api *KubernetesAPI) command(args ...string) *exec.Cmd {
	return exec.Command(api.kubectl, append(args, "--kubeconfig="+os.DevNull, "--cache-dir="+api.dir,
		"--server=https://"+api.address, "--token="+kubernetesToken,
		"--certificate-authority="+filepath.Join(api.dir, "apiserver.crt"))...)
}

// Kubectl runs a command that must succeed, with input as its standard input. It returns all that the command prints.
func (api *KubernetesAPI) Kubectl(input string, args ...string) string {
	api.t.Helper()
	cmd := api.command(args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		api.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
