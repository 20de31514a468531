package testbed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	// forgePageSize is tiny, so that every test crosses pages.
	forgePageSize = 2
	forgeID       = 7
	otherForgeID  = 8
)

type object = map[string]any

// Forge is a local server with the part of GitHub's or GitLab's REST API that
// tells who merged what. It is built from their documentation, and is not the real thing.
type Forge struct {
	// These are the values of the keys under `forge:` in master.yaml.
	Kind, URL, Project, TokenFile string

	repo     *GitRepo
	mu       sync.Mutex
	requests []*forgeRequest
	accounts forgeAccounts
	calls    int
	refusal  int
	// statuses has the descriptions that each commit was given, and states its current state, by name.
	statuses map[string][]string
	states   map[[2]string]string
}

// NewForge serves the requests of a repository. The kind is "github" or "gitlab".
func NewForge(t testing.TB, kind string, repo *GitRepo) *Forge {
	t.Helper()
	const token = "token-of-the-test-forge"
	f := &Forge{Kind: kind, Project: "platform/pillar", TokenFile: WriteFile(t, filepath.Join(t.TempDir(), "token"), token+"\n"), repo: repo}
	f.statuses, f.states = map[string][]string{}, map[[2]string]string{}
	routes, root := http.NewServeMux(), ""
	switch kind {
	case "github":
		f.routeGitHub(routes)
		routes.HandleFunc("POST /repos/"+f.Project+"/statuses/{commit}", f.setStatus)
	case "gitlab":
		f.routeGitLab(routes)
		root = "/api/v4"
		routes.HandleFunc("POST /api/v4/projects/"+url.PathEscape(f.Project)+"/statuses/{commit}", f.setStatus)
	default:
		t.Fatalf("there is no forge %q", kind)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch f.calls++; {
		case f.refusal != 0:
			w.WriteHeader(f.refusal)
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL + root
	return f
}

// Add records a request, whose commits must exist, and returns the address of its page.
func (f *Forge) Add(request ForgeRequest) string {
	f.repo.t.Helper()
	added := newForgeRequest(f.repo, request)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, added)
	added.number, added.accounts = len(f.requests), map[string]*forgeAccount{}
	for _, login := range added.logins() {
		added.accounts[login] = f.accounts.claim(login)
	}
	added.url = fmt.Sprintf("https://%s.example.com/%s/requests/%d", f.Kind, f.Project, added.number)
	return added.url
}

// AddStack records a stack of GitHub's pull requests, from the bottom up. Each but the first aims at the one below it.
func (f *Forge) AddStack(requests ...ForgeRequest) (urls []string) {
	f.repo.t.Helper()
	for _, request := range requests {
		urls = append(urls, f.Add(request))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	stack := slices.Clone(f.requests[len(f.requests)-len(requests):])
	for _, request := range stack {
		request.stack = stack
	}
	return urls
}

// Refuse answers every call with an HTTP status, until it is given zero.
func (f *Forge) Refuse(status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refusal = status
}

// Calls counts the HTTP requests so far.
func (f *Forge) Calls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

// ofRequest serves something of the request that the path names.
func (f *Forge) ofRequest(describe func(*forgeRequest) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(f.requests) {
			http.NotFound(w, r)
			return
		}
		reply(w, r, describe(f.requests[number-1]))
	}
}

// ofCommit serves something of the commit that the path names, and the status unknown if there is no such commit.
func (f *Forge) ofCommit(unknown int, describe func(commit string, parents []string) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		line, err := f.repo.command("rev-list", "--max-count=1", "--parents", "--end-of-options", r.PathValue("commit")).Output()
		if err != nil {
			w.WriteHeader(unknown)
			return
		}
		hashes := strings.Fields(string(line))
		reply(w, r, describe(hashes[0], hashes[1:]))
	}
}

// associated describes every request that has the commit or that made it, merged or not.
func (f *Forge) associated(describe func(*forgeRequest) object) func(string, []string) any {
	return func(commit string, _ []string) any {
		var found []object
		for _, request := range f.requests {
			if slices.Contains(request.commits, commit) || slices.Contains(request.landed, commit) && (commit == request.Commit || !request.Rebased || request.Train) {
				found = append(found, describe(request))
			}
		}
		return found
	}
}

// reply writes JSON, and of a list one page.
func reply(w http.ResponseWriter, r *http.Request, value any) {
	if items, ok := value.([]object); ok {
		query := r.URL.Query()
		page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
		items = items[min(len(items), (page-1)*forgePageSize):]
		link := func(page int, relation string) string {
			query.Set("page", strconv.Itoa(page))
			return fmt.Sprintf(`<http://%s%s?%s>; rel=%q`, r.Host, r.URL.EscapedPath(), query.Encode(), relation)
		}
		links := link(1, "first")
		if len(items) > forgePageSize {
			items, links = items[:forgePageSize], links+", "+link(page+1, "next")
		}
		w.Header().Set("Link", links)
		value = append([]object{}, items...)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
