package git

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/pgpillar/pgpillar/pillar/internal/credential"
)

// dialHTTP shares its connections among all fetches, so that a poll needs no new TLS handshake.
func dialHTTP(config Config, endpoint transport.Endpoint) (dialer, error) {
	pool := http.DefaultTransport.(*http.Transport).Clone()
	// With HTTP/2, a request that is given up leaves its connection for the next one, though that may be dead.
	pool.Protocols, pool.TLSClientConfig = new(http.Protocols), &tls.Config{}
	pool.Protocols.SetHTTP1(true)
	if config.CAFile != "" {
		certificates, err := credential.Read(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		pool.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !pool.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", config.CAFile)
		}
	}
	return func(ctx context.Context, dog watchdog) (origin, error) {
		abort := dog.abort
		dog.abort = func(cause error) {
			// What stalled this connection, such as a firewall that forgot it, may have broken the idle ones too.
			pool.CloseIdleConnections()
			abort(cause)
		}
		heard := new(greeting)
		client := githttp.NewClient(&http.Client{Transport: watchedTransport{pool, dog, heard}})
		var auth transport.AuthMethod
		if config.TokenFile != "" {
			token, err := credential.ReadToken(config.TokenFile)
			if err != nil {
				return nil, fmt.Errorf("token_file: %w", err)
			}
			auth = &githttp.BasicAuth{Username: cmp.Or(config.Username, "x-access-token"), Password: token.Reveal()}
		}
		// A copy, because a redirect changes it.
		s, err := client.NewUploadPackSession(new(endpoint), auth)
		if err != nil {
			return nil, err
		}
		from, err := openRemote(ctx, s, heard)
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			err = fmt.Errorf("%w; give the server's CA in ca_file", err)
		}
		return from, err
	}, nil
}

// watchedTransport has a watchdog time the wait for a response, and for each part of its body.
type watchedTransport struct {
	next http.RoundTripper
	dog  watchdog
	// heard listens to the list of references, which is the only thing that is fetched with GET.
	heard *greeting
}

func (w watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer w.dog.wait()()
	response, err := w.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	body := w.dog.reader(response.Body)
	if request.Method == http.MethodGet {
		body = w.heard.listen(body)
	}
	response.Body = readCloser{body, response.Body}
	return response, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// statusError leaves out the response's body, in which a server or proxy may echo the token.
func statusError(status int) error {
	advice := ""
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check username, and that token_file holds a token that may read the repository"
	case http.StatusNotFound:
		advice = "; check url, and that the token may read the repository"
	}
	return fmt.Errorf("the server answered %d %s%s", status, http.StatusText(status), advice)
}
