package master

import (
	"context"
	"crypto/x509"
	"errors"
	"reflect"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// admin is the operator whose files are in the master's own folder, for
// whoever can read the master's keys has all of its rights anyway.
func admin() mtls.Identity { return mtls.Identity{Kind: mtls.Operator, Name: "admin"} }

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
	issued := wire.IssuedKey{Trust: keys.Trust()}
	if pair, _, unusable := files.TLS.Pair(); unusable != nil || keys.Good(pair.Leaf, life) <= 0 {
		issued.Certificate, err = keys.Issue(ctx, admin(), holder, time.Now().Add(life))
		if err != nil && (unusable != nil || time.Until(pair.Leaf.NotAfter) < time.Hour) {
			// Vault is down, and the admin may be needed to leave it.
			issued.Certificate, _ = keys.Provisional(admin(), holder.Key, time.Now().Add(requestLife)) // err says enough.
		}
	}
	return errors.Join(err, files.Keep(issued))
}

// enrolAdmin enrols the key in this master's folder. A full disk puts that off to a later call, since the master must start.
func (m *term) enrolAdmin(ctx context.Context) (err error) {
	defer func() {
		if errors.Is(err, disk.ErrFull) {
			err = nil
		}
	}()
	pair, _, err := m.config.adminAt("").TLS.Pair()
	if err != nil {
		return err
	}
	m.issuing.Lock()
	defer m.issuing.Unlock()
	known, _ := m.store.Enrolments.Get(admin().String())
	enrolment := m.withCertificate(store.Enrolment{Identity: admin(), Role: wire.RoleAdmin}, slices.Concat(pair.Certificate...), pair.Leaf)
	if !known.Holds(pair.Leaf.Raw) {
		return m.enrol(ctx, string(mtls.Master), enrolment)
	}
	if enrolment.Fingerprint = known.Fingerprint; reflect.DeepEqual(enrolment, known) {
		return nil
	}
	return m.store.Enrolments.Put(ctx, admin().String(), enrolment)
}

// withCertificate completes a new enrolment, whose holder is about to get chain.
func (m *term) withCertificate(e store.Enrolment, chain []byte, cert *x509.Certificate) store.Enrolment {
	e.PublicKey, e.Certificate, e.Held = cert.RawSubjectPublicKeyInfo, chain, m.held(cert, m.keys.Trust().Digest())
	e.Fingerprint = mtls.Fingerprint(e.PublicKey, e.SealKey)
	return e
}
