// Package testbed starts real servers for the project's tests. It is not part
// of the product, and its names may change in any release.
package testbed

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Missing ends a test that lacks a component: with a failure under CI=true, and a skip elsewhere.
func Missing(t testing.TB, why error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("a component is missing: %v", why)
	}
	t.Skipf("a component is missing, which `make test` sets up: %v", why)
}

// NeedsServer skips the test under `go test -short`.
func NeedsServer(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a server")
	}
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, err)
	}
	return path
}

// ShortDir is a temporary folder whose path leaves room for a socket in it.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "pgp") //nolint:usetesting // t.TempDir holds the test's name, which can be too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Eventually waits until check returns nil, and fails the test with its last error after a minute.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}
