package broker

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"
)

// askServers puts a question to every server, and gives the answers of those that are up.
func askServers[Answer any](ctx context.Context, b *Broker, kind string, options any) (answers []Answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, kickTimeout)
	defer cancel()
	question, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	inbox, err := b.system.SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // Nothing is left to do about it.
	err = b.system.PublishRequest("$SYS.REQ.SERVER.PING."+kind, inbox.Subject, question)
	for err == nil && len(answers) < max(1, len(b.config.Servers)) {
		var answer *nats.Msg
		var envelope struct {
			Data Answer `json:"data"`
		}
		if answer, err = inbox.NextMsgWithContext(ctx); err == nil {
			err = json.Unmarshal(answer.Data, &envelope)
			answers = append(answers, envelope.Data)
		} else if len(answers) > 0 {
			return answers, nil
		}
	}
	return answers, err
}
