package vault

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	// shortestRenewal is the least wait between two renewals.
	shortestRenewal = 250 * time.Millisecond
	// longestGuess is the longest wait between tries to renew a token whose end is not known.
	longestGuess = 10 * time.Second
)

// lease is what is known of a token's life. Its end is zero if that is not known.
type lease struct {
	renewable bool
	ends      time.Time
}

func leaseOf(granted *api.SecretAuth) lease {
	return lease{granted.Renewable, time.Now().Add(time.Duration(granted.LeaseDuration) * time.Second)}
}

// renew extends the token whenever half of its remaining life has passed, and no failure makes it
// stop before the token's end. After that, the next request is denied and logs in afresh.
func (c *Client) renew(ctx context.Context, token secret.Text, life lease) {
	for guess := shortestRenewal; life.renewable; guess = min(2*guess, longestGuess) {
		wait := guess
		if !life.ends.IsZero() {
			wait = max(time.Until(life.ends)/2, shortestRenewal)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		answer, err := c.send(ctx, token, "auth/token/renew-self", struct{}{})
		if err == nil && answer.Auth != nil {
			life = leaseOf(answer.Auth)
		} else if ctx.Err() == nil {
			c.log.Warn("cannot renew the Vault token", "error", err)
		}
		if time.Now().After(life.ends) && (!life.ends.IsZero() || !isTransient(err)) {
			return
		}
	}
}

// isTransient tells a failure that says nothing about the request or its token.
func isTransient(err error) bool {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status == http.StatusTooManyRequests || refused.status >= http.StatusInternalServerError
	}
	return err != nil
}
