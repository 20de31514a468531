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
	// blindAge is for a token that cannot look itself up. After this long without a success, a denial means that it has expired.
	blindAge = time.Minute
)

var errTokenEnded = errors.New("the Vault token has expired, was revoked or is mistyped; replace it in VAULT_TOKEN or vault.auth.token_file")

// session is one token. It is kept and renewed until there is another, because a secret id may be good for one login only.
type session struct {
	token secret.Text
	// inspectable is true if the token is known to have the right to look itself up.
	inspectable bool
	// accepted is when Vault last gave the token what it asked for.
	accepted atomic.Pointer[time.Time]
	// suspect is set while the token seems to have ended.
	suspect     atomic.Bool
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
		s, loginErr := c.session(ctx)
		if s == nil {
			return nil, loginErr
		}
		answer, err := c.send(ctx, s.token, path, body)
		switch {
		case err == nil:
			s.accepted.Store(new(time.Now()))
			s.suspect.Store(false)
			return answer, nil
		case isDenial(err) && loginErr != nil:
			return nil, loginErr
		case !isDenial(err) || !c.hasEnded(ctx, s):
			return nil, err
		}
		s.suspect.Store(true)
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
		(c.auth.method() != methodToken && time.Since(*s.accepted.Load()) > blindAge)
}

// session returns a token, logging in if there is none. If a login fails, it returns the suspect token that it
// was to replace, if there is one, together with the error: the denial may have come from a proxy or a standby.
func (c *Client) session(ctx context.Context) (*session, error) {
	select {
	case c.login.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, Outage{ctx.Err()}
	}
	var s *session
	done := make(chan error, 1)
	// A login outlasts a caller that gives up, since Vault may have spent the secret id by then.
	go func() {
		defer func() { <-c.login.turn }()
		var err error
		if c.auth.method() == methodToken {
			s, err = c.givenSession(c.background)
		} else {
			s, err = c.loginSession(c.background)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return s, err
	case <-ctx.Done():
		return nil, Outage{ctx.Err()}
	}
}

// givenSession reads the token each time, because Vault Agent replaces the file.
func (c *Client) givenSession(ctx context.Context) (*session, error) {
	token, err := c.auth.token()
	if err != nil {
		return nil, c.loginFailure(err)
	}
	if old := c.login.current; old != nil && !old.suspect.Load() && token.Reveal() == old.token.Reveal() {
		return old, nil
	}
	about, err := c.send(ctx, token, "auth/token/lookup-self", nil)
	if isDenial(err) {
		// A token that may not look itself up may still be allowed to renew itself: a try tells.
		return c.begin(token, false, lease{renewable: true}), nil
	}
	if err != nil {
		return nil, Outage{fmt.Errorf("looking up the Vault token: %w", err)}
	}
	renewable, _ := about.TokenIsRenewable()
	left, _ := about.TokenTTL()
	return c.begin(token, true, lease{renewable, time.Now().Add(left)}), nil
}

func (c *Client) loginSession(ctx context.Context) (*session, error) {
	old := c.login.current
	if old != nil && !old.suspect.Load() {
		return old, nil
	}
	granted, err := c.logIn(ctx)
	if err != nil {
		return old, c.loginFailure(err)
	}
	token, life := secret.NewText(granted.ClientToken), leaseOf(granted)
	// The token is good, whatever becomes of this.
	_, err = c.send(ctx, token, "auth/token/lookup-self", nil)
	return c.begin(token, err == nil, life), nil
}

func (c *Client) loginFailure(err error) error {
	return Outage{fmt.Errorf("logging in to Vault by %s: %w", c.auth.method(), err)}
}

func (c *Client) logIn(ctx context.Context) (*api.SecretAuth, error) {
	request, err := c.auth.loginRequest()
	if err != nil {
		return nil, err
	}
	last := &c.login.refused
	if time.Since(last.at) < loginPause && maps.Equal(request, last.request) {
		return nil, last.err
	}
	if c.auth.Method == methodCert {
		// An open connection still presents the certificate that it began with.
		c.pool.CloseIdleConnections()
	}
	answer, err := c.send(ctx, secret.Text{}, c.auth.loginPath(), request)
	if _, down := errors.AsType[Outage](err); down {
		return nil, err
	}
	if err == nil && (answer.Auth == nil || answer.Auth.ClientToken == "") {
		err = errors.New("it gave no token; does the role demand a second factor?")
	}
	if err != nil {
		last.request, last.err, last.at = request, err, time.Now()
		return nil, err
	}
	c.log.Info("logged in to Vault", "method", c.auth.Method, "lease_seconds", answer.Auth.LeaseDuration)
	return answer.Auth, nil
}

// begin makes a token the current one, and keeps it alive for as long as Vault allows.
func (c *Client) begin(token secret.Text, inspectable bool, life lease) *session {
	s := &session{token: token, inspectable: inspectable}
	s.accepted.Store(new(time.Now()))
	var renewal context.Context
	renewal, s.stopRenewal = context.WithCancel(c.background)
	go c.renew(renewal, token, life)
	if old := c.login.current; old != nil {
		old.stopRenewal()
	}
	c.login.current = s
	return s
}
