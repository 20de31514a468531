package forge

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/test/testbed"
)

const token = "very-secret-token"

// bench is a client whose clock the test moves, and a server that counts its calls.
type bench struct {
	*Client
	t       *testing.T
	elapsed atomic.Int64
	calls   atomic.Int64
	asked   int
}

func start() time.Time { return time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC) }

func newBench(t *testing.T, config Config) *bench {
	b := &bench{t: t}
	b.connect(config)
	return b
}

func (b *bench) connect(config Config) {
	var err error
	if b.Client, err = newClient(config, func() time.Time { return start().Add(time.Duration(b.elapsed.Load())) }); err != nil {
		b.t.Fatal(err)
	}
}

func configFor(t *testing.T, url string) Config {
	return Config{Kind: GitHub, URL: url, Project: "platform/pillar", TokenFile: testbed.WriteFile(t, filepath.Join(t.TempDir(), "token"), token)}
}

func serve(t *testing.T, handler http.HandlerFunc) *bench {
	b := &bench{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.calls.Add(1)
		// The server's clock is an hour behind.
		w.Header().Set("Date", b.now().Add(-time.Hour).Format(http.TimeFormat))
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	b.connect(configFor(t, server.URL))
	return b
}

func (b *bench) pass(time time.Duration) { b.elapsed.Add(int64(time)) }

// ask asks about a new commit, and wants an error with the text, or for "" none.
func (b *bench) ask(want string) {
	b.t.Helper()
	b.asked++
	_, err := b.Merged(b.t.Context(), fmt.Sprintf("%040d", b.asked), "main")
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token)) {
		b.t.Errorf("got the error %v, want %q and no token", err, want)
	}
}

func (b *bench) wantCalls(want int64) {
	b.t.Helper()
	if got := b.calls.Load(); got != want {
		b.t.Errorf("the server has been called %d times, want %d", got, want)
	}
}

func TestWaitsOutARateLimit(t *testing.T) {
	reset := fmt.Sprint(start().Add(-time.Hour + 10*time.Minute).Unix())
	for name, test := range map[string]struct {
		status int
		header map[string]string
		body   string
		wait   time.Duration
	}{
		"primary":      {403, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, "", 10 * time.Minute},
		"last request": {200, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}, "[]", 10 * time.Minute},
		"secondary":    {403, map[string]string{"Retry-After": "90", "X-RateLimit-Remaining": "7", "X-RateLimit-Reset": reset}, "", 90 * time.Second},
		"no time":      {403, nil, `{"message": "You have exceeded a secondary rate limit."}`, time.Minute},
		"gitlab":       {429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": reset}, "", 10 * time.Minute},
		"a date":       {429, map[string]string{"Retry-After": "Mon, 31 Dec 2029 23:05:00 GMT"}, "", 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			var once sync.Once
			b := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				body := "[]"
				once.Do(func() {
					for key, value := range test.header {
						w.Header().Set(key, value)
					}
					w.WriteHeader(test.status)
					body = test.body
				})
				_, _ = io.WriteString(w, body)
			})
			until := "until " + start().Add(test.wait).Format(time.RFC3339)
			b.ask(map[bool]string{true: until}[test.status != http.StatusOK])
			b.pass(test.wait - time.Second)
			b.ask(until)
			b.wantCalls(1)
			b.pass(time.Second)
			b.ask("")
		})
	}
}

func TestWaitsLongerAtEachRefusalThatNamesNoTime(t *testing.T) {
	b := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	b.ask("until 2030-01-01T00:01:00Z")
	b.pass(time.Minute)
	b.ask("until 2030-01-01T00:03:00Z")
}

func TestKeepsTheTokenFromOtherHostsAndErrors(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	defer other.Close()
	page := func(link string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "<"+link+`>; rel="next"`)
			_, _ = io.WriteString(w, "[]")
		}
	}
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for _, test := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"another host", http.RedirectHandler(other.URL+"/"+token, http.StatusFound).ServeHTTP},
		{"another host", page(other.URL + "/" + token)},
		{"302 Found", http.RedirectHandler("/"+token, http.StatusFound).ServeHTTP},
		{"more than 50 pages", page("/" + token)},
		{"403 Forbidden; check that token_file", answer(http.StatusForbidden, token)},
		{"404 Not Found; check url", answer(http.StatusNotFound, token)},
		{"not the JSON", answer(http.StatusOK, `[{"merged_at": "`+token+`"}]`)},
		{"larger than 16 MiB", answer(http.StatusOK, strings.Repeat(" ", maxBodySize)+"[]")},
		{"not valid HTTP", func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			defer connection.Close()
			_, _ = io.WriteString(connection, token+"\r\n\r\n")
		}},
	} {
		serve(t, test.handler).ask(test.want)
	}
}

func TestFollowsARenameWithTheTokenThatTheFileHoldsNow(t *testing.T) {
	b := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer renewed":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/renamed":
			http.Redirect(w, r, "/renamed", http.StatusMovedPermanently)
		default:
			_, _ = io.WriteString(w, "[]")
		}
	})
	b.ask("401")
	for text, want := range map[string]string{"\uFEFFrenewed \r\n": "", token + "\nmore": "on one line", "": "empty"} {
		testbed.WriteFile(t, b.config.TokenFile, text)
		b.ask(want)
	}
}

func TestTrustsTheCAFile(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") }))
	defer server.Close()
	config, dir := configFor(t, server.URL), t.TempDir()
	newBench(t, config).ask("ca_file")
	testbed.WriteFile(t, filepath.Join(dir, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	config.CAFile = "ca.pem"
	config.ResolvePaths(dir)
	newBench(t, config).ask("")
}

func TestCallersShareALookupThatOutlivesTheFirst(t *testing.T) {
	first, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	b := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		giveUp()
		<-release
		_, _ = io.WriteString(w, "[]")
	})
	commit := strings.Repeat("a", 40)
	if _, err := b.Merged(first, commit, "main"); !errors.Is(err, context.Canceled) {
		t.Errorf("the caller that gave up got %v", err)
	}
	var clusters sync.WaitGroup
	for range 1000 {
		clusters.Go(func() {
			if _, err := b.Merged(t.Context(), commit, "main"); err != nil {
				t.Error(err)
			}
		})
	}
	close(release)
	clusters.Wait()
	b.wantCalls(1)
}

func TestKeepsOnlyAMergedRequestForGood(t *testing.T) {
	repo := testbed.NewGitRepo(t)
	commit, server := repo.Commit(nil), testbed.NewForge(t, GitLab, repo)
	b := newBench(t, Config{Kind: server.Kind, URL: server.URL, Project: server.Project, TokenFile: server.TokenFile})
	after := func(wait time.Duration, want string) {
		t.Helper()
		b.pass(wait)
		got := "pushed"
		if requests, err := b.Merged(t.Context(), commit, "main"); err != nil {
			got = "error"
		} else if requests != nil {
			got, requests[0].Authors[0].Login = requests[0].Authors[0].Login, "changed by the caller"
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	server.Refuse(http.StatusBadGateway)
	after(0, "error")
	server.Refuse(0)
	after(time.Second, "error")
	after(time.Second, "pushed")
	server.Add(testbed.ForgeRequest{Commit: commit, OpenedBy: "kim"})
	after(3*time.Second, "pushed")
	after(time.Second, "kim")
	calls := server.Calls()
	after(1000*time.Hour, "kim")
	if server.Calls() != calls {
		t.Error("a merged request was read again")
	}
}

func TestChecksTheConfiguration(t *testing.T) {
	for config, want := range map[Config]string{
		{Kind: GitHub, Project: "a/b", TokenFile: "t"}:                                     "https://api.github.com",
		{Kind: GitHub, Project: "a/b", TokenFile: "t", URL: "https://example.com/api/v3/"}: "https://example.com/api/v3",
		{Kind: GitLab, Project: "a/b/c", TokenFile: "t"}:                                   "https://gitlab.com/api/v4",
		{Kind: GitLab, Project: "42", TokenFile: "t", URL: "https://example.com/"}:         "https://example.com/api/v4",
		{Kind: "gitea"}:                                          `kind is "gitea"`,
		{Kind: GitHub, URL: "example.com"}:                       "url is not an https address",
		{Kind: GitHub, URL: "http://example.com"}:                "url is plain http",
		{Kind: GitHub, URL: "https://" + token + "@example.com"}: "url must hold only",
		{Kind: GitHub, Project: "a/.."}:                          "project must be",
		{Kind: GitLab, Project: "a/b.git"}:                       "project must be",
		{Kind: GitHub, Project: "a/b"}:                           "token_file is not set",
	} {
		root, err := config.check()
		got := fmt.Sprint(err)
		if err == nil {
			got = root.String()
		}
		if !strings.HasPrefix(got, want) || err == nil && got != want || strings.Contains(got, token) {
			t.Errorf("%+v gives %q, want %q", config, got, want)
		}
	}
}
