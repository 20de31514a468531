package agent

import (
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"fmt"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

func (a *Agent) loadKeys(context.Context) (err error) {
	r := &a.recipient
	if r.Node, err = a.config.TLS.Holder(); err != nil {
		return err
	}
	if r.Node.Kind != mtls.Agent {
		return fmt.Errorf("%s is the certificate of %s, not of an agent", a.config.TLS.CertFile, r.Node)
	}
	if r.Key, err = mtls.ReadKey[*ecdh.PrivateKey](a.config.SealKeyFile); err != nil {
		return err
	}
	r.Master, err = mtls.ReadKey[ed25519.PublicKey](a.config.SigningKeyFile)
	return err
}
