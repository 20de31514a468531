package vault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	// loginPause keeps each cluster from repeating a refused login, for which Vault locks the role out.
	loginPause = 10 * time.Second
	// blindAge is how old a token that cannot look itself up must be before a denial is blamed on it.
	blindAge = time.Minute
	// shortestRenewal is the least wait between two renewals.
	shortestRenewal = 250 * time.Millisecond
)

var errTokenEnded = errors.New("the Vault token has expired, was revoked or is mistyped; replace it in VAULT_TOKEN or vault.auth.token_file")

// session is one token.
type session struct {
	token secret.Text
	since time.Time
	// inspectable is false for a token without Vault's default policy.
	inspectable bool
	ended       atomic.Bool
	stopRenewal context.CancelFunc
}

// loginState is guarded by turn, a lock that a caller can give up waiting for.
type loginState struct {
	turn    chan struct{}
	current *session
	// refused is the last login that Vault refused.
	refused struct {
		request map[string]string
		err     error
		at      time.Time
	}
}

// request sends a request with the current token, and once more with a new one if that has ended.
func (c *Client) request(ctx context.Context, path string, body any) (*api.Secret, error) {
	for retried := false; ; retried = true {
		s, err := c.session(ctx)
		if err != nil {
			return nil, err
		}
		answer, err := c.send(ctx, s.token, path, body)
		if !isDenial(err) || !c.hasEnded(ctx, s) {
			return answer, err
		}
		s.ended.Store(true)
		if c.auth.method() == methodToken {
			return nil, Outage{errTokenEnded}
		}
		if retried {
			return nil, err
		}
	}
}

// hasEnded tells a dead token from a denied path: Vault answers 403 to both.
func (c *Client) hasEnded(ctx context.Context, s *session) bool {
	_, err := c.send(ctx, s.token, "auth/token/lookup-self", nil)
	if !isDenial(err) {
		return false
	}
	// Only newer versions of Vault give that reason.
	return s.inspectable || strings.Contains(err.Error(), "invalid token") ||
		(c.auth.method() != methodToken && time.Since(s.since) > blindAge)
}

// session returns a token, logging in if there is none.
func (c *Client) session(ctx context.Context) (*session, error) {
	select {
	case c.login.turn <- struct{}{}:
		defer func() { <-c.login.turn }()
	case <-ctx.Done():
		return nil, Outage{ctx.Err()}
	}
	old := c.login.current
	usable := old != nil && !old.ended.Load()
	var token secret.Text
	var err error
	if c.auth.method() == methodToken {
		// Read each time, because Vault Agent replaces the file.
		token, err = c.auth.token()
		usable = usable && err == nil && token.Reveal() == old.token.Reveal()
	} else if !usable {
		token, err = c.logIn(ctx)
	}
	if usable {
		return old, nil
	}
	if err != nil {
		return nil, Outage{fmt.Errorf("logging in to Vault by %s: %w", c.auth.method(), err)}
	}
	fresh, err := c.begin(ctx, token)
	if err != nil {
		return nil, Outage{err}
	}
	if old != nil {
		old.stopRenewal()
	}
	c.login.current = fresh
	return fresh, nil
}

func (c *Client) logIn(ctx context.Context) (secret.Text, error) {
	request, err := c.auth.loginRequest()
	if err != nil {
		return secret.Text{}, err
	}
	last := &c.login.refused
	if time.Since(last.at) < loginPause && maps.Equal(request, last.request) {
		return secret.Text{}, last.err
	}
	if c.auth.Method == methodCert {
		// An open connection still presents the certificate that it began with.
		c.pool.CloseIdleConnections()
	}
	answer, err := c.send(ctx, secret.Text{}, c.auth.loginPath(), request)
	if _, down := errors.AsType[Outage](err); down {
		return secret.Text{}, err
	}
	if err == nil && (answer.Auth == nil || answer.Auth.ClientToken == "") {
		err = errors.New("it gave no token; does the role demand a second factor?")
	}
	if err != nil {
		last.request, last.err, last.at = request, err, time.Now()
		return secret.Text{}, err
	}
	c.log.Info("logged in to Vault", "method", c.auth.Method, "lease_seconds", answer.Auth.LeaseDuration)
	return secret.NewText(answer.Auth.ClientToken), nil
}

// begin starts a session, and keeps its token alive for as long as Vault allows.
func (c *Client) begin(ctx context.Context, token secret.Text) (*session, error) {
	about, err := c.send(ctx, token, "auth/token/lookup-self", nil)
	if err != nil && !isDenial(err) {
		return nil, fmt.Errorf("looking up the Vault token: %w", err)
	}
	s := &session{token: token, since: time.Now(), inspectable: err == nil}
	var renewal context.Context
	renewal, s.stopRenewal = context.WithCancel(c.background)
	// A token that may not look itself up may still be allowed to renew itself: one try tells.
	if renewable, _ := about.TokenIsRenewable(); renewable || !s.inspectable {
		left, _ := about.TokenTTL()
		go c.renew(renewal, token, time.Now().Add(left))
	}
	return s, nil
}

// renew extends the token whenever half of its remaining life has passed. Once
// that is over, the next request is denied and logs in afresh.
func (c *Client) renew(ctx context.Context, token secret.Text, expires time.Time) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(time.Until(expires)/2, shortestRenewal)):
		}
		answer, err := c.send(ctx, token, "auth/token/renew-self", struct{}{})
		if err == nil && answer.Auth != nil {
			expires = time.Now().Add(time.Duration(answer.Auth.LeaseDuration) * time.Second)
		} else if ctx.Err() == nil {
			c.log.Warn("cannot renew the Vault token", "error", err)
		}
		if time.Now().After(expires) || isDenial(err) {
			return
		}
	}
}
