package wire

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

const (
	dialTimeout   = 10 * time.Second
	pingInterval  = 20 * time.Second
	maxRedialWait = 10 * time.Second
)

// Endpoint is how a peer reaches the master. It is all of an operator's
// configuration file, and part of an agent's.
type Endpoint struct {
	// Master is a NATS URL, such as tls://master.example:4222.
	Master string     `yaml:"master"`
	TLS    mtls.Files `yaml:"tls"`
}

// Dial connects once, as a command does.
func (e Endpoint) Dial() (*Conn, error) { return e.dial(nats.NoReconnect()) }

// KeepDialing connects in the background, and again whenever the connection is
// lost, as a daemon does. It calls connected each time.
func (e Endpoint) KeepDialing(log *slog.Logger, connected func()) (*Conn, error) {
	onConnect := func(*nats.Conn) {
		log.Info("connected to the master", "url", e.Master)
		connected()
	}
	onError := func(_ *nats.Conn, err error) {
		if err != nil {
			log.Warn("no connection to the master", "url", e.Master, "error", err)
		}
	}
	return e.dial(
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		// Otherwise two refusals in a row, as from a master that is starting, end the attempts for good.
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(redialWait),
		nats.PingInterval(pingInterval),
		nats.ConnectHandler(onConnect),
		nats.ReconnectHandler(onConnect),
		nats.DisconnectErrHandler(onError),
		nats.ReconnectErrHandler(onError),
		nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, err error) { onError(nc, err) }),
	)
}

// redialWait is jittered, so that a fleet does not return to a restarted master all at once.
func redialWait(attempt int) time.Duration {
	limit := min(250*time.Millisecond<<min(attempt, 10), maxRedialWait)
	return limit/2 + rand.N(limit/2)
}

func (e Endpoint) dial(options ...nats.Option) (*Conn, error) {
	if e.Master == "" {
		return nil, errors.New("the configuration names no master; `pgpillar key issue` writes one that does")
	}
	config, self, err := e.TLS.Load()
	if err != nil {
		return nil, err
	}
	nc, err := nats.Connect(e.Master, append(options, nats.Secure(config), nats.Timeout(dialTimeout))...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("the master at %s does not accept this certificate for %s; it may have been replaced", e.Master, self)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the master at %s: %w", e.Master, err)
	}
	return newConn(nc, up, down, self), nil
}
