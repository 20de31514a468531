package git_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/pgpillar/pgpillar/pillar/git"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const token = "right-CANARY"

func tempFile(t *testing.T, text string) string {
	return testbed.WriteFile(t, filepath.Join(t.TempDir(), "file"), text)
}

// serveHTTPS puts the real `git http-backend` behind a server that, like some proxies, echoes a refused password.
func serveHTTPS(t *testing.T, dir string) git.Config { return serveHTTPSBehind(t, dir, anyRequest) }

func serveHTTPSBehind(t *testing.T, dir string, admit gate) git.Config {
	backend := &cgi.Handler{
		Path: testbed.Program(t, "git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			http.Error(w, "bad password "+password, http.StatusUnauthorized)
			return
		}
		request, admitted := admit(r.Body)
		if !admitted {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(request)
		backend.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return git.Config{
		URL:       server.URL + "/" + filepath.Base(dir),
		TokenFile: tempFile(t, "\ufeff"+token+"\r\n"),
		CAFile:    tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))),
	}
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func newSSHKey(t *testing.T) (ssh.Signer, string) {
	_, key, _ := ed25519.GenerateKey(nil)
	return must(ssh.NewSignerFromKey(key)), tempFile(t, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, "")))))
}

// serveSSH puts the real `git shell` behind an ssh server. It has two host keys, and known_hosts has the less preferred.
func serveSSH(t *testing.T, dir string) git.Config { return serveSSHBehind(t, dir, anyRequest) }

func serveSSHBehind(t *testing.T, dir string, admit gate) git.Config {
	program := testbed.Program(t, "git")
	client, keyFile := newSSHKey(t)
	host, _ := newSSHKey(t)
	server := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if meta.User() != "git" || !bytes.Equal(key.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("denied")
		}
		return nil, nil
	}}
	server.AddHostKey(must(ssh.NewSignerFromKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))))
	server.AddHostKey(host)
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveGitShell(conn, server, program, admit)
		}
	}()
	// A quote and a space, to show that the path reaches git as one word.
	link := filepath.Join(t.TempDir(), "it's a pillar!")
	if err := os.Symlink(dir, link); err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	return git.Config{
		URL: "ssh://" + address + link, SSHKeyFile: keyFile,
		KnownHostsFile: tempFile(t, knownhosts.Line([]string{address}, host.PublicKey())+"\r\n"),
	}
}

func serveGitShell(conn net.Conn, server *ssh.ServerConfig, program string, admit gate) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, server)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for opened := range channels {
		channel, requests, err := opened.Accept()
		if err != nil {
			return
		}
		request := <-requests
		var payload struct{ Command string }
		if request == nil || ssh.Unmarshal(request.Payload, &payload) != nil || request.Reply(true, nil) != nil {
			return
		}
		cmd := exec.Command(program, "shell", "-c", payload.Command)
		cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=" + filepath.Dir(program)}, channel, channel.Stderr()
		stdin := must(cmd.StdinPipe())
		go func() {
			if request, admitted := admit(channel); admitted {
				_, _ = io.Copy(stdin, request)
			}
			stdin.Close()
		}()
		_ = cmd.Run()
		channel.Close()
	}
}

func TestHTTPSNeedsTheCAAndAValidToken(t *testing.T) {
	source := testbed.NewGitRepo(t)
	id := source.Commit(top("1"))
	config := serveHTTPS(t, source.Dir)
	wantError(t, fetchError(t, git.Config{URL: config.URL, TokenFile: config.TokenFile}), "ca_file")

	repo := open(t, config)
	for content, want := range map[string]string{"wrong-CANARY": "401 Unauthorized", "\n": "is empty", "user\nCANARY": "on one line"} {
		testbed.WriteFile(t, config.TokenFile, content)
		_, err := repo.Fetch(t.Context())
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "CANARY") {
			t.Errorf("the error shows the token: %v", err)
		}
	}
	testbed.WriteFile(t, config.TokenFile, token)
	wantHead(t, repo, id, "1")
}

func TestSSHChecksBothEnds(t *testing.T) {
	source := testbed.NewGitRepo(t)
	source.Commit(top("1"))
	good := serveSSH(t, source.Dir)
	other, otherFile := newSSHKey(t)
	address := strings.Split(good.URL, "/")[2]
	for want, change := range map[string]func(*git.Config){
		"the server is not in": func(c *git.Config) { c.KnownHostsFile = tempFile(t, "") },
		"is not the one in": func(c *git.Config) {
			c.KnownHostsFile = tempFile(t, knownhosts.Line([]string{address}, other.PublicKey()))
		},
		"unable to authenticate":                 func(c *git.Config) { c.SSHKeyFile = otherFile },
		"must be a private key":                  func(c *git.Config) { c.SSHKeyFile = c.KnownHostsFile },
		"does not appear to be a git repository": func(c *git.Config) { c.URL += "-typo" },
	} {
		config := good
		change(&config)
		wantError(t, fetchError(t, config), want)
	}
}
