package agent

import (
	"context"
	"crypto/ecdh"
	"errors"
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// recipient opens this node's bundles. It reads the master's keys each time, since a rollover changes them.
type recipient struct {
	Node     mtls.Identity
	key      *ecdh.PrivateKey
	endpoint wire.Endpoint
}

func (a *Agent) loadKeys(context.Context) (err error) {
	r := &a.recipient
	if r.Node, err = a.config.TLS.Holder(); err != nil {
		return err
	}
	if r.Node.Kind != mtls.Agent {
		return fmt.Errorf("%s is the certificate of %s, not of an agent", a.config.TLS.CertFile, r.Node)
	}
	if r.key, err = mtls.ReadKey[*ecdh.PrivateKey](a.config.SealKeyFile); err != nil {
		return err
	}
	r.endpoint = a.config.Endpoint
	_, _, err = r.endpoint.SigningKeys()
	return err
}

// Open is for a bundle that has just arrived.
func (r recipient) Open(sealed bundle.Sealed, purpose bundle.Purpose) (bundle.Release, error) {
	return r.open(sealed, purpose, false)
}

// open takes a retired key's signature only on a bundle that the node has kept.
func (r recipient) open(sealed bundle.Sealed, purpose bundle.Purpose, kept bool) (release bundle.Release, err error) {
	keys, retired, err := r.endpoint.SigningKeys()
	if err != nil {
		return release, err
	}
	if kept {
		keys = append(keys, retired...)
	}
	for _, key := range keys {
		if release, err = (bundle.Recipient{Node: r.Node, Key: r.key, Master: key}).Open(sealed, purpose); !errors.Is(err, bundle.ErrUnsigned) {
			break
		}
	}
	return release, err
}
