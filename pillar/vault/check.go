package vault

import (
	"context"
	"time"
)

// Check logs in, and says where. If the token will end and cannot be renewed or replaced, it says when.
func (c *Client) Check(ctx context.Context) (address string, ends time.Time, err error) {
	about, err := c.request(ctx, "auth/token/lookup-self", nil)
	if isDenial(err) { // A token without Vault's default policy, which may well read its secrets.
		return c.api.Address(), ends, nil
	}
	renewable, _ := about.TokenIsRenewable()
	if left, _ := about.TokenTTL(); left > 0 && !renewable && c.auth.method() == methodToken {
		ends = time.Now().Add(left)
	}
	return c.api.Address(), ends, err
}
