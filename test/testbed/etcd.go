package testbed

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// startEtcd starts a single etcd that ends with the test, and returns its HOST:PORT and its process.
func startEtcd(t testing.TB) (string, *os.Process) {
	t.Helper()
	NeedsServer(t)
	addr, peer := ReserveAddr(t), "http://"+ReserveAddr(t)
	cmd := exec.Command(Program(t, "etcd"), "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--heartbeat-interval=50", "--election-timeout=250",
		"--listen-client-urls", "http://"+addr, "--advertise-client-urls", "http://"+addr,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, EndsWithTests()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // Fails only if it has ended already.
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			t.Errorf("etcd ended early:\n%s", &log)
		}
	})
	Eventually(t, func() error {
		_, err := call(http.MethodGet, "http://"+addr+"/health", "")
		return err
	})
	return addr, cmd.Process
}

// call takes any status but 200 for an error.
func call(method, url, body string) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}
