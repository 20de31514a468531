// Package vault reads secrets from Vault's KV engines and stores generated passwords there.
package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/hashicorp/vault/api"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

// Client talks to one Vault. It is safe for concurrent use.
type Client struct {
	api     *api.Client
	pool    *http.Client
	timeout time.Duration
	auth    Auth
	log     *slog.Logger
	breaker breaker
	login   loginState
	// background ends with Close, and bounds logins and renewal.
	background context.Context
	stop       context.CancelFunc
}

// New checks the configuration. It does not contact Vault.
func New(config Config, log *slog.Logger) (*Client, error) {
	if err := config.Auth.check(); err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	settings, err := config.apiConfig()
	if err != nil {
		return nil, err
	}
	client, err := api.NewClient(settings)
	if err != nil {
		return nil, err
	}
	if config.Namespace != "" {
		client.SetNamespace(config.Namespace)
	}
	// VAULT_WRAP_TTL would turn every answer into a wrapping token.
	client.SetWrappingLookupFunc(func(string, string) string { return "" })
	if tlsOf(settings).InsecureSkipVerify {
		log.Warn("VAULT_SKIP_VERIFY is set, so Vault's certificate is not checked")
	}
	c := &Client{api: client, pool: settings.HttpClient, timeout: settings.Timeout, auth: config.Auth, log: log}
	// Each request has our own deadline. The library's would end a raw write before its answer is read.
	client.SetClientTimeout(0)
	c.login.turn = make(chan struct{}, 1)
	c.background, c.stop = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the renewal of the token.
func (c *Client) Close() {
	c.stop()
	c.pool.CloseIdleConnections()
}

// Outage is a failure that any other request would meet too: Vault is sealed, unreachable or refuses the login.
// It does not unwrap, so that a refused login is never taken for an answer about a path.
type Outage struct{ error }

// refusal is an answer with a status of 400 or more.
type refusal struct {
	status  int
	reasons string
	// data is set on the 404 for a deleted secret.
	data map[string]any
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the answer was %d %s: %s", r.status, http.StatusText(r.status), r.reasons), ": ")
}

func isDenial(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == http.StatusForbidden
}

// send makes one request: a read if body is nil, and otherwise a write.
func (c *Client) send(ctx context.Context, token secret.Text, path string, body any) (*api.Secret, error) {
	if err := c.breaker.admit(c.timeout); err != nil {
		return nil, err
	}
	start := time.Now()
	status, content, err := c.exchangeUntilCurrent(ctx, token, path, body)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, Outage{ctx.Err()}
	case err != nil:
		err = Outage{fmt.Errorf("cannot reach Vault at %s: %w", c.api.Address(), err)}
	case status == http.StatusPreconditionFailed:
		err = Outage{fmt.Errorf("the Vault at %s has not caught up with its active node: %w", c.api.Address(), readRefusal(status, content))}
	case status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout:
		err = Outage{fmt.Errorf("cannot use Vault at %s: %w", c.api.Address(), readRefusal(status, content))}
	}
	if c.breaker.record(err, time.Since(start)); err != nil {
		return nil, err
	}
	if status >= http.StatusMultipleChoices {
		return nil, readRefusal(status, content)
	}
	// The parser's own error could quote the answer.
	answer, err := api.ParseSecret(bytes.NewReader(content))
	if err != nil || answer == nil {
		return nil, fmt.Errorf("the answer from %s is not Vault's; check the address", c.api.Address())
	}
	return answer, nil
}

// exchangeUntilCurrent repeats a request that is answered with 412, for as long as one request may take. A performance
// standby gives that answer until it has heard of a new token. It has then done nothing, so a write is safe to repeat too.
func (c *Client) exchangeUntilCurrent(ctx context.Context, token secret.Text, path string, body any) (status int, content []byte, err error) {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, time.Second
	_, stopped := backoff.Retry(ctx, func() (none struct{}, _ error) {
		if status, content, err = c.exchange(ctx, token, path, body); err == nil && status == http.StatusPreconditionFailed {
			return none, &refusal{status: status}
		}
		return none, nil
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(c.timeout))
	if stopped != nil && ctx.Err() != nil {
		return 0, nil, ctx.Err()
	}
	return status, content, err
}

func (c *Client) exchange(ctx context.Context, token secret.Text, path string, body any) (status int, content []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	logical := c.api.WithRequestCallbacks(func(request *api.Request) { request.ClientToken = token.Reveal() }).Logical()
	var response *api.Response
	if body == nil {
		response, err = logical.ReadRawWithContext(ctx, path)
	} else if content, err = json.Marshal(body); err == nil {
		response, err = logical.WriteRawWithContext(ctx, path, content)
	}
	if response == nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	content, err = io.ReadAll(response.Body)
	return response.StatusCode, content, err
}

// readRefusal keeps only Vault's own reasons: any other body comes from a proxy, and may echo the request.
func readRefusal(status int, content []byte) error {
	var body struct {
		Errors []string
		Data   map[string]any
	}
	if json.Unmarshal(content, &body) != nil || (body.Errors == nil && body.Data == nil) {
		body.Errors = []string{"it did not come from a Vault secrets engine"}
	}
	reasons := strings.Join(strings.Fields(strings.Join(body.Errors, "; ")), " ")
	return &refusal{status, reasons, body.Data}
}

// breaker fails requests at once after an outage, for as long as the failure took,
// so that a thousand clusters do not each wait for the same timeout.
type breaker struct {
	mu    sync.Mutex
	err   error
	until time.Time
	// slow is set when the last failure was worth not waiting for again.
	slow bool
}

func (b *breaker) admit(timeout time.Duration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.slow {
		return nil
	}
	if time.Now().Before(b.until) {
		return b.err
	}
	// This request finds out whether Vault is back, and the others do not wait with it.
	b.until = time.Now().Add(timeout)
	return nil
}

func (b *breaker) record(err error, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err, b.until, b.slow = err, time.Now().Add(took), err != nil && took >= 250*time.Millisecond
}
