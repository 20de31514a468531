package forge

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/textfile"
)

const (
	requestTimeout = 30 * time.Second
	maxBodySize    = 16 << 20
	maxRedirects   = 5
)

var errElsewhere = errors.New("the server points to another host, which is not given the token; check url")

// api makes the requests to one forge. Its errors hold nothing that the server wrote, since a server or proxy may echo the token.
type api struct {
	config Config
	root   *url.URL
	client *http.Client
	// turn admits one request at a time, as GitHub asks, and guards limit.
	turn  chan struct{}
	limit rateLimit
}

func newAPI(config Config, now func() time.Time) (*api, error) {
	root, err := config.check()
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if config.CAFile != "" {
		certificates, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(textfile.Decode(certificates)) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", config.CAFile)
		}
	}
	a := &api{config: config, root: root, turn: make(chan struct{}, 1), limit: rateLimit{now: now}}
	a.client = &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return a.checkOrigin(next.URL)
	}}
	return a, nil
}

func (a *api) checkOrigin(address *url.URL) error {
	if origin(address) != origin(a.root) {
		return errElsewhere
	}
	return nil
}

func origin(address *url.URL) string {
	host := strings.ToLower(address.Host)
	if address.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return address.Scheme + "://" + host
}

// get reads the object at a path under the API's root.
func get[T any](ctx context.Context, a *api, path string) (T, error) {
	var result T
	_, err := a.fetch(ctx, a.root.String()+path, &result)
	return result, located(path, err)
}

func located(path string, err error) error {
	if err == nil {
		return nil
	}
	path, _, _ = strings.Cut(path, "?")
	return fmt.Errorf("reading %s: %w", path, err)
}

// post sends an object to a path under the API's root.
func (a *api) post(ctx context.Context, path string, fields map[string]string) error {
	body, err := json.Marshal(fields)
	if err == nil {
		_, err = a.exchange(ctx, a.root.String()+path, body, new(struct{}))
	}
	return err
}

// fetch decodes one response, and returns the address of the next page if there is one.
func (a *api) fetch(ctx context.Context, address string, into any) (next string, err error) {
	return a.exchange(ctx, address, nil, into)
}

// exchange posts if there is something to send.
func (a *api) exchange(ctx context.Context, address string, send []byte, into any) (next string, err error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if err := a.limit.check(); err != nil {
		return "", err
	}
	request, err := a.newRequest(ctx, address, send)
	if err != nil {
		return "", err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return "", transportError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodySize+1))
	switch limited := a.limit.note(response, body); {
	case limited != nil:
		return "", limited
	case response.StatusCode != http.StatusOK && response.StatusCode != http.StatusCreated:
		return "", &refusal{response.StatusCode}
	case err != nil:
		return "", transportError(err)
	case len(body) > maxBodySize:
		return "", fmt.Errorf("the answer is larger than %d MiB", maxBodySize>>20)
	case json.Unmarshal(body, into) != nil:
		return "", errors.New("the answer is not the JSON that was expected; check kind, and that url is the root of the API")
	}
	return a.nextPage(response)
}

func (a *api) newRequest(ctx context.Context, address string, send []byte) (*http.Request, error) {
	token, err := readToken(a.config.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("token_file: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, bytes.NewReader(send))
	if err != nil {
		return nil, errors.New("the address is not valid")
	}
	if send != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	request.Header.Set("Authorization", "Bearer "+token.Reveal())
	request.Header.Set("User-Agent", "pgpillar")
	if a.config.Kind == GitHub {
		request.Header.Set("Accept", "application/vnd.github+json")
		request.Header.Set("X-GitHub-Api-Version", githubVersion)
	}
	return request, nil
}

func readToken(path string) (secret.Text, error) {
	text, err := secret.ReadFile(path)
	if err != nil {
		return secret.Text{}, err
	}
	token := strings.TrimSpace(text.Reveal())
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return secret.Text{}, fmt.Errorf("%s must hold the token alone, on one line", path)
	}
	return secret.NewText(token), nil
}

// transportError keeps only causes that are known not to quote the server, as net/http does with a malformed response.
func transportError(err error) error {
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; check url, or give the server's CA in ca_file", cause)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[net.Error](err); ok && cause.Timeout() {
		return errors.New("the server did not answer in time")
	}
	if errors.Is(err, errElsewhere) {
		return errElsewhere
	}
	return errors.New("the connection broke, or the answer is not valid HTTP; check url and any proxy")
}

// refusal is an answer with a status other than 200 and 201.
type refusal struct{ status int }

func (r *refusal) Error() string {
	advice := ""
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check that token_file holds a token that is valid and may read this"
	case http.StatusNotFound, http.StatusUnprocessableEntity:
		advice = "; check url, that project is the pillar's repository, and that the token may read it"
	}
	return fmt.Sprintf("the server answered %d %s%s", r.status, http.StatusText(r.status), advice)
}

// isHidden tells whether the server said that something is not there, or not for this token.
func isHidden(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && (refused.status == http.StatusNotFound || refused.status == http.StatusForbidden)
}
