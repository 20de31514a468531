package master

import (
	"context"
	"errors"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/master/internal/enrol"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/pkg/enrolment"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (c Config) adminAt(url string) wire.Endpoint { return wire.EndpointIn(url, c.path(adminDir)) }

func (c Config) writeOperatorFile(url string) error {
	text, err := yaml.Marshal(c.adminAt(url))
	if err != nil {
		return err
	}
	return mtls.WriteFile(c.path(OperatorFile), text, 0o600)
}

// renewAdmin brings the admin's files up to date. The key is new only if it is gone.
func renewAdmin(ctx context.Context, config Config, keys *pki.Keys) error {
	files, life := config.adminAt(""), config.Certificates.Lifetime
	key, err := mtls.KeepKey(files.TLS.KeyFile, mtls.NewKey)
	if err != nil {
		return err
	}
	holder, err := pki.HolderOf(key)
	if err != nil {
		return err
	}
	issued := enrolment.IssuedKey{Trust: keys.Trust()}
	if pair, _, unusable := files.TLS.Pair(); unusable != nil || keys.Good(pair.Leaf, life) <= 0 {
		issued.Certificate, err = keys.Issue(ctx, enrol.Admin(), holder, time.Now().Add(life))
		if err != nil && (unusable != nil || time.Until(pair.Leaf.NotAfter) < time.Hour) {
			// Vault is down, and the admin may be needed to leave it.
			issued.Certificate, _ = keys.Bootstrap.Provisional(enrol.Admin(), holder.Key, time.Now().Add(enrol.RequestLife)) // err is the one to report.
		}
	}
	return errors.Join(err, files.Keep(issued.Trust, issued.Certificate))
}
