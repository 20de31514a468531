package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// kickTimeout is also how long a server that is down is waited for.
const kickTimeout = 3 * time.Second

// Kick ends the connections of id on every server. Those that are still admitted come back by themselves.
func (b *Broker) Kick(ctx context.Context, id mtls.Identity) error {
	listings, err := b.list(ctx, id)
	if err != nil {
		return fmt.Errorf("asking the broker for its connections: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, kickTimeout)
	defer cancel()
	for _, listing := range listings {
		for _, conn := range listing.Conns {
			// The answer can only say that the connection had ended already.
			if _, err := b.system.RequestWithContext(ctx, "$SYS.REQ.SERVER."+listing.ID+".KICK", fmt.Appendf(nil, `{"cid": %d}`, conn.Cid)); err != nil {
				return fmt.Errorf("asking the broker to disconnect %s: %w", id, err)
			}
		}
	}
	return nil
}

func (b *Broker) list(ctx context.Context, id mtls.Identity) (listings []server.Connz, err error) {
	ctx, cancel := context.WithTimeout(ctx, kickTimeout)
	defer cancel()
	question, err := json.Marshal(server.ConnzOptions{Username: true, User: id.String()})
	if err != nil {
		return nil, err
	}
	answers, err := b.system.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // Nothing is left to do about it.
	err = b.system.PublishRequest("$SYS.REQ.SERVER.PING.CONNZ", answers.Subject, question)
	for err == nil && len(listings) < max(1, len(b.config.Servers)) {
		var answer *nats.Msg
		var listing struct {
			Data server.Connz `json:"data"`
		}
		if answer, err = answers.NextMsgWithContext(ctx); err == nil {
			err = json.Unmarshal(answer.Data, &listing)
			listings = append(listings, listing.Data)
		} else if len(listings) > 0 {
			return listings, nil
		}
	}
	return listings, err
}
