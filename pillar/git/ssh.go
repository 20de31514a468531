package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

// sshSession runs upload-pack over ssh. go-git's own transport cannot be cancelled
// during the handshake, and lets ~/.ssh/config send it to another host.
type sshSession struct {
	conn           net.Conn
	dog            watchdog
	heard          greeting
	stdin          io.WriteCloser
	stdout, stderr io.Reader
}

func dialSSH(config Config, endpoint transport.Endpoint) (dialer, error) {
	if config.SSHKeyFile == "" || config.KnownHostsFile == "" {
		return nil, errors.New("an ssh url needs both ssh_key_file and known_hosts_file")
	}
	address := net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, 22)))
	user := cmp.Or(endpoint.User, config.Username, "git")
	if _, err := sshConfig(config, user, address); err != nil {
		return nil, err
	}
	return func(ctx context.Context, dog watchdog) (origin, error) {
		login, err := sshConfig(config, user, address)
		if err != nil {
			return nil, err
		}
		answered := dog.wait()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		answered()
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		s := &sshSession{conn: conn, dog: dog}
		if err := s.start(address, login, endpoint.Path); err != nil {
			_ = conn.Close()
			return nil, explainSSH(err, config)
		}
		return openRemote(ctx, s, &s.heard)
	}, nil
}

func sshConfig(config Config, user, address string) (*ssh.ClientConfig, error) {
	key, err := credential.Read(config.SSHKeyFile)
	if err != nil {
		return nil, fmt.Errorf("ssh_key_file: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("ssh_key_file: %s must be a private key with no passphrase: %w", config.SSHKeyFile, err)
	}
	hosts, err := knownhosts.NewDB(config.KnownHostsFile)
	if err != nil {
		return nil, fmt.Errorf("known_hosts_file: %w", err)
	}
	return &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: hosts.HostKeyCallback(),
		// Without this, a server with several keys may present one of a type that the file lacks.
		HostKeyAlgorithms: hosts.HostKeyAlgorithms(address),
	}, nil
}

func explainSSH(err error, config Config) error {
	switch {
	case knownhosts.IsHostUnknown(err):
		return fmt.Errorf("the server is not in %s; add its key from ssh-keyscan, after checking the fingerprint", config.KnownHostsFile)
	case knownhosts.IsHostKeyChanged(err):
		return fmt.Errorf("the server's key is not the one in %s; find out why before you change that file", config.KnownHostsFile)
	}
	return err
}

func (s *sshSession) start(address string, login *ssh.ClientConfig, path string) error {
	defer s.dog.wait()()
	conn, channels, requests, err := ssh.NewClientConn(s.conn, address, login)
	if err != nil {
		return err
	}
	command, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return err
	}
	var errs [3]error
	s.stdin, errs[0] = command.StdinPipe()
	s.stdout, errs[1] = command.StdoutPipe()
	s.stderr, errs[2] = command.StderrPipe()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	s.stdout, s.stderr = s.dog.reader(s.stdout), s.dog.reader(s.stderr)
	// As in git, ssh://HOST/~USER/PATH starts at a home folder.
	if strings.HasPrefix(path, "/~") {
		path = path[1:]
	}
	return command.Start("git-upload-pack '" + strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(path) + "'")
}

func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	advertised := packp.NewAdvRefs()
	err := advertised.Decode(s.heard.listen(s.stdout))
	switch {
	case errors.Is(err, packp.ErrEmptyInput):
		said, _ := io.ReadAll(io.LimitReader(s.stderr, 500))
		return nil, fmt.Errorf("the server refused: %q", strings.Join(strings.Fields(string(said)), " "))
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && advertised.IsEmpty():
		return nil, transport.ErrEmptyRemoteRepository
	}
	return advertised, err
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	out, sent := bufio.NewWriter(s.stdin), s.dog.wait()
	err := errors.Join(request.UploadRequest.Encode(out), request.UploadHaves.Encode(out, false),
		pktline.NewEncoder(out).EncodeString("done\n"), out.Flush())
	_ = s.stdin.Close() // Fails if the server has answered and hung up already, as Azure DevOps does.
	sent()
	if err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(io.NopCloser(s.stdout))
}

// Close says that nothing more is wanted, so that the server logs no error for a poll.
func (s *sshSession) Close() error {
	defer s.dog.wait()()
	_, _ = s.stdin.Write(pktline.FlushPkt)
	return s.conn.Close()
}
