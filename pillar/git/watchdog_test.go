package git_test

import (
	"crypto/rand"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// link is the network between a repository and its server.
type link struct {
	// budget is how many more bytes reach the client. A connection that exceeds it stays open, and silent for good.
	budget atomic.Int64
	// pace is the time that each kilobyte takes.
	pace atomic.Int64
}

// through puts a link in front of the server of config.
func through(t *testing.T, config git.Config) (*link, git.Config) {
	l, listener, server := &link{}, listen(t), strings.Split(config.URL, "/")[2]
	l.budget.Store(math.MaxInt64)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.relay(client, server)
		}
	}()
	config.URL = strings.Replace(config.URL, server, listener.Addr().String(), 1)
	if config.KnownHostsFile != "" {
		_, key, _ := strings.Cut(string(must(os.ReadFile(config.KnownHostsFile))), " ")
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		config.KnownHostsFile = tempFile(t, "[127.0.0.1]:"+port+" "+key)
	}
	return l, config
}

func (l *link) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		for part := make([]byte, 1024); ; {
			n, err := server.Read(part)
			if err != nil || l.budget.Add(-int64(n)) < 0 {
				return
			}
			time.Sleep(time.Duration(l.pace.Load()))
			_, _ = client.Write(part[:n])
		}
	}()
	_, _ = io.Copy(server, client)
}

// eachLink runs test over https and ssh, on a repository with one commit of more than 300 kB after compression.
func eachLink(t *testing.T, test func(t *testing.T, l *link, repo *git.Repository, head string)) {
	for name, serve := range map[string]func(*testing.T, string) git.Config{"https": serveHTTPS, "ssh": serveSSH} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, noise := testbed.NewGitRepo(t), make([]byte, 300_000)
			_, _ = rand.Read(noise)
			head := source.Commit(map[string]string{"top.sls": "1", "noise": string(noise)})
			l, config := through(t, serve(t, source.Dir))
			test(t, l, open(t, config), head)
		})
	}
}

func TestAStalledFetchIsGivenUpAndTheNextWorks(t *testing.T) {
	t.Parallel()
	eachLink(t, func(t *testing.T, l *link, repo *git.Repository, head string) {
		const limit = 500 * time.Millisecond
		usual := repo.SetStallLimit(limit)
		if usual > 30*time.Second {
			t.Errorf("the limit is %s, and the manual promises less than 30s", usual)
		}
		stall := func(when string) {
			t.Helper()
			repo.SetStallLimit(limit)
			if _, err := repo.Fetch(t.Context()); err == nil || !strings.Contains(err.Error(), "the server sent nothing for 500ms") {
				t.Errorf("%s: the error is %v", when, err)
			}
			l.budget.Store(math.MaxInt64)
			repo.SetStallLimit(usual)
		}
		l.budget.Store(0)
		stall("in the handshake")
		repo.BeforeNextPack(func() { l.budget.Store(0) })
		stall("before the pack")
		repo.BeforeNextPack(func() { l.budget.Store(100_000) })
		stall("within the pack")
		wantHead(t, repo, head, "1")

		l.budget.Store(0)
		stall("in a poll, which over https has a connection already")
		wantHead(t, repo, head, "1")
	})
}

func TestASlowFetchGoesOn(t *testing.T) {
	t.Parallel()
	eachLink(t, func(t *testing.T, l *link, repo *git.Repository, head string) {
		// The pack takes at least 6 seconds.
		repo.SetStallLimit(4 * time.Second)
		l.pace.Store(int64(21 * time.Millisecond))
		wantHead(t, repo, head, "1")
	})
}
