package test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestStatusAndDoctorShowAFetchThatHangs(t *testing.T) {
	t.Parallel()
	f := newFleet(t, map[string]string{"top.sls": "base: {}\n"})
	backend := &cgi.Handler{
		Path: testbed.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(f.repo.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	// While the server is down, its first request hangs and the others fail, so that doctor's own does not wait.
	var down, hanging atomic.Bool
	mended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !down.Load():
			backend.ServeHTTP(w, r)
		case hanging.Swap(true):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			select {
			case <-mended:
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(server.Close)
	f.configure(f.repo.Dir, server.URL+"/"+filepath.Base(f.repo.Dir))
	f.start()
	want := func(overdue bool, level checkup.Level, code int) {
		t.Helper()
		testbed.Eventually(t, func() error {
			status := decodeLines[protocol.FleetStatus](t, f.glance("--format", "json").Stdout)[0]
			if status.FetchAge == nil || status.FetchOverdue != overdue || (len(status.Problems) > 0) != overdue {
				return fmt.Errorf("want overdue: %t, have %+v", overdue, status)
			}
			return nil
		})
		f.glance().Says(t, "Last successful fetch: ")
		checks := decodeLines[checkup.Check](t, f.want(code, "doctor", "--format", "json").Stdout)
		i := slices.IndexFunc(checks, func(c checkup.Check) bool { return c.Name == "fetch" })
		if i < 0 || checks[i].Level != level {
			t.Fatalf("want a fetch check that is %s, have %+v", level, checks)
		}
		wantIn(t, checks[i].Found, "the last successful fetch was ")
	}

	want(false, checkup.OK, 0)
	down.Store(true)
	want(true, checkup.Failed, 1)
	f.glance().Says(t, "newer commits may be missing")
	down.Store(false)
	close(mended)
	want(false, checkup.OK, 0)
}
