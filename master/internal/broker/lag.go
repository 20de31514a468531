package broker

import (
	"context"
	"crypto/tls"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/pkg/enrolment"
)

const (
	// rollCall carries the name of a generation of keys, and is answered by the masters that lack it.
	rollCall     = "pgpillar.masters.keys"
	rollCallWait = time.Second
)

func (b *Broker) answerRollCalls() error {
	host, _ := os.Hostname() // It only helps the reader.
	_, err := b.Store.Conn().Subscribe(rollCall, func(msg *nats.Msg) {
		if !b.config.Keys.Folder.Has(string(msg.Data)) {
			_ = msg.Respond([]byte(host)) // Nothing is left to do about it.
		}
	})
	return err
}

// Lagging lists the servers and the running masters that are not ready for a rollover's next step.
func (b *Broker) Lagging(ctx context.Context) ([]enrolment.LaggingPeer, error) {
	state := b.config.Keys.State()
	if cert := b.serving.Load(); !b.external() && (cert == nil || !b.config.Keys.Serves(cert.Leaf)) {
		return []enrolment.LaggingPeer{{Name: "the broker", Why: "has no certificate of the keys in use; see the master's log"}}, nil
	}
	if !b.external() || state.Other == "" {
		return nil, nil
	}
	newest := state.Other
	if state.Switched {
		newest = state.Current
	}
	lagging, err := b.laggingMasters(newest)
	if err != nil {
		return nil, err
	}
	trial, err := b.config.Keys.Trial(ctx)
	if err != nil {
		return nil, err
	}
	for _, url := range b.config.Servers {
		if why := b.examine(url, trial); why != "" {
			lagging = append(lagging, enrolment.LaggingPeer{Name: "NATS server " + url, Why: why + "; run `pgpillar master nats`, install its folder and send it SIGHUP"})
		}
	}
	return lagging, nil
}

func (b *Broker) laggingMasters(generation string) (lagging []enrolment.LaggingPeer, err error) {
	answers, err := b.Store.Conn().SubscribeSync(nats.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // Nothing is left to do about it.
	err = b.Store.Conn().PublishRequest(rollCall, answers.Subject, []byte(generation))
	for {
		answer, silence := answers.NextMsg(rollCallWait)
		if silence != nil {
			return lagging, err
		}
		lagging = append(lagging, enrolment.LaggingPeer{Name: "master on " + string(answer.Data), Why: "lacks the new keys; copy the folder keys to it"})
	}
}

func (b *Broker) examine(url string, trial tls.Certificate) (why string) {
	nc, err := b.connectTo(url, systemAccount, nats.NoReconnect(), func(options *nats.Options) error {
		options.TLSCertCB = func() (tls.Certificate, error) { return trial, nil }
		return nil
	})
	if err != nil {
		return "is down, or does not trust the new authority"
	}
	defer nc.Close()
	if state, err := nc.TLSConnectionState(); err != nil || !b.config.Keys.Serves(state.PeerCertificates[0]) {
		return "has a certificate of the old keys"
	}
	return ""
}
