package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// handshakesPerCore, each second, leave half of the core for the peers that are in.
const handshakesPerCore = 100

// newHandshakeLimits gives commands a limit of their own, so that an operator gets in while the fleet returns.
func newHandshakeLimits() map[bool]*rate.Limiter {
	n := handshakesPerCore * runtime.GOMAXPROCS(0)
	return map[bool]*rate.Limiter{true: rate.NewLimiter(rate.Limit(n), n), false: rate.NewLimiter(rate.Limit(n), n)}
}

// tlsFor is asked at each handshake, so that a renewal or a rollover needs no restart.
func (b *Broker) tlsFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	cert := b.serving.Load()
	switch {
	case hello.ServerName == pki.DoorName:
		own, err := b.config.Keys.Own()
		if err != nil {
			return nil, err
		}
		cert = &own
	case b.admit.Load() == nil:
		// The callout would refuse too, but a fleet's handshakes can then keep the master from ever reading its store.
		return nil, ErrNotActive
	case !b.handshakes[slices.Contains(hello.SupportedProtos, wire.CommandProtocol)].Allow():
		// Begun all at once, a fleet's handshakes outlast their timeouts, and none gets through.
		return nil, errors.New("too many peers are connecting at once")
	}
	if cert == nil {
		return nil, errors.New("the broker has no certificate yet")
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{*cert},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    b.config.Keys.Clients().Pool(),
	}, nil
}

// Renew replaces the embedded server's certificate if that is due. The last one
// is kept in file, so that a master can start while Vault is down.
func (b *Broker) Renew(ctx context.Context, file, host string, life time.Duration) error {
	if b.external() {
		return nil
	}
	if b.serving.Load() == nil {
		if kept, err := tls.LoadX509KeyPair(file, file); err == nil {
			b.serving.Store(&kept)
		}
	}
	keys := b.config.Keys
	if cert := b.serving.Load(); cert != nil && keys.Good(cert.Leaf, life) > 0 && keys.Serves(cert.Leaf) && cert.Leaf.VerifyHostname(host) == nil {
		return nil
	}
	cert, err := keys.Server(ctx, host, time.Now().Add(life))
	if err != nil {
		return fmt.Errorf("renewing the broker's certificate: %w", err)
	}
	b.serving.Store(&cert)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for _, der := range cert.Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return mtls.WriteFile(file, text, 0o600)
}

// Expiry is the end of the certificate of the server that the master is connected to, or zero if that is unknown.
func (b *Broker) Expiry() time.Time {
	if cert := b.serving.Load(); cert != nil {
		return cert.Leaf.NotAfter
	}
	if state, err := b.system.TLSConnectionState(); err == nil && b.external() && len(state.PeerCertificates) > 0 {
		return state.PeerCertificates[0].NotAfter
	}
	return time.Time{}
}
