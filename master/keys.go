package master

import (
	"context"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const adminLife = 365 * 24 * time.Hour

// admin is the operator whose files are in the master's own folder, for
// whoever can read the master's keys has all of its rights anyway.
func admin() mtls.Identity { return mtls.Identity{Kind: mtls.Operator, Name: "admin"} }

// writeAdmin writes the admin's configuration, and a new certificate if the old
// one is gone or half spent. It returns the certificate's fingerprint.
func writeAdmin(config Config, keys *pki.Keys, url string) (string, error) {
	endpoint := wire.Endpoint{Master: url, TLS: mtls.FilesIn(config.path(adminDir))}
	var cert []byte
	if loaded, _, err := endpoint.TLS.Load(); err == nil && time.Until(loaded.Certificates[0].Leaf.NotAfter) > adminLife/2 {
		cert = loaded.Certificates[0].Leaf.Raw
	} else {
		key, err := mtls.NewKey()
		if err != nil {
			return "", err
		}
		if cert, err = keys.Issue(admin(), key.Public(), adminLife); err != nil {
			return "", err
		}
		if err := endpoint.TLS.Write(keys.Authority.Raw, cert, key); err != nil {
			return "", err
		}
	}
	text, err := yaml.Marshal(endpoint)
	if err != nil {
		return "", err
	}
	return pki.Fingerprint(cert), renameio.WriteFile(config.path(OperatorFile), text, 0o600)
}

func (m *term) enrolAdmin(ctx context.Context) error {
	fingerprint, err := writeAdmin(m.config, m.keys, m.URL)
	if known, _ := m.store.Enrolments.Get(admin().String()); err != nil || known.Fingerprint == fingerprint {
		return err
	}
	return m.enrol(ctx, string(mtls.Master), store.Enrolment{Identity: admin(), Fingerprint: fingerprint, Role: wire.RoleAdmin})
}

func (m *term) enrol(ctx context.Context, actor string, enrolment store.Enrolment) error {
	message := "certificate " + enrolment.Fingerprint
	if enrolment.Role != "" {
		message += " with the role " + string(enrolment.Role)
	}
	id := enrolment.Identity
	data := audit.Data{Actor: actor, Outcome: audit.Succeeded, Cluster: id.Cluster, Message: message}
	if err := m.trail.Record(ctx, audit.KeyIssued, id.String(), data); err != nil {
		return err
	}
	return m.store.Enrolments.Put(ctx, id.String(), enrolment)
}

func (m *term) issueKey(ctx context.Context, operator mtls.Identity, request wire.KeyRequest) (wire.IssuedKey, error) {
	enrolment, err := m.enrolmentFor(request)
	if err != nil {
		return wire.IssuedKey{}, err
	}
	key, err := x509.ParsePKIXPublicKey(request.PublicKey)
	if err != nil {
		return wire.IssuedKey{}, err
	}

	m.issuing.Lock()
	defer m.issuing.Unlock()
	_, known := m.store.Enrolments.Get(request.Identity.String())
	if known && !request.Replace {
		return wire.IssuedKey{}, m.refusals.record(ctx, operator, fmt.Errorf("%s has a certificate already; --replace withdraws it", request.Identity))
	}
	cert, err := m.keys.Issue(request.Identity, key, request.ValidFor)
	if err != nil {
		return wire.IssuedKey{}, err
	}
	enrolment.Fingerprint = pki.Fingerprint(cert)
	if err := m.enrol(ctx, operator.String(), enrolment); err != nil {
		return wire.IssuedKey{}, err
	}
	// Operators who renew their own certificate need their connection for the answer.
	if known && request.Identity != operator {
		err = m.broker.Kick(ctx, request.Identity)
	}
	return wire.IssuedKey{Master: m.URL, Certificate: cert, Authority: m.keys.Authority.Raw, SigningKey: m.keys.Signing.Public().(ed25519.PublicKey)}, err
}

func (m *term) deleteKey(ctx context.Context, operator, id mtls.Identity) (done struct{}, err error) {
	m.issuing.Lock()
	defer m.issuing.Unlock()
	enrolment, known := m.store.Enrolments.Get(id.String())
	switch {
	case !known:
		return done, fmt.Errorf("%s has no certificate", id)
	case id == admin() || id == operator:
		return done, fmt.Errorf("%s is your own or the master's identity, which cannot be deleted", id)
	}
	data := audit.Data{Actor: operator.String(), Outcome: audit.Succeeded, Cluster: id.Cluster, Message: "certificate " + enrolment.Fingerprint}
	if err := m.trail.Record(ctx, audit.KeyDeleted, id.String(), data); err != nil {
		return done, err
	}
	if err := m.store.Enrolments.Delete(ctx, id.String()); err != nil {
		return done, err
	}
	return done, m.broker.Kick(ctx, id)
}

func (m *term) enrolmentFor(request wire.KeyRequest) (store.Enrolment, error) {
	enrolment := store.Enrolment{Identity: request.Identity}
	switch kind := request.Identity.Kind; {
	case request.ValidFor <= 0 || time.Now().Add(request.ValidFor).After(m.keys.Authority.NotAfter):
		return enrolment, fmt.Errorf("a certificate must end after now and before the authority's, on %s", m.keys.Authority.NotAfter.Format(time.DateOnly))
	case request.Identity == admin():
		return enrolment, fmt.Errorf("%s is the master's own; to renew it, delete the folder %s beside the master's keys and restart the master", admin(), adminDir)
	case kind == mtls.Operator && !slices.Contains(operatorRoles(), request.Role):
		return enrolment, fmt.Errorf("there is no role %q; choose viewer, operator or admin", request.Role)
	case kind == mtls.Operator:
		enrolment.Role = request.Role
	case kind == mtls.Agent:
		if _, err := ecdh.X25519().NewPublicKey(request.SealKey); err != nil {
			return enrolment, fmt.Errorf("the agent's sealing key: %w", err)
		}
		enrolment.SealKey = request.SealKey
	case kind != mtls.SIEM:
		return enrolment, errors.New("certificates are issued to agents, operators and SIEMs only")
	}
	return enrolment, nil
}
