package master

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// The roles that are no operator's.
const (
	roleAgent = wire.Role(mtls.Agent)
	roleSIEM  = wire.Role(mtls.SIEM)
	roleJoin  = wire.Role(mtls.Join)
	// roleEnrolled is included in every role but a token's.
	roleEnrolled wire.Role = "enrolled"
)

// rights says what role each request needs.
type rights map[string]wire.Role

func allow[Request, Response any](m *term, needs rights, role wire.Role, verb wire.Verb[Request, Response], answer func(context.Context, mtls.Identity, Request) (Response, error)) {
	needs[string(verb)] = role
	verb.Handle(m.conn, answer)
}

// servePeers answers agents and operators, and only then lets them connect.
func (m *term) servePeers(ctx context.Context) error {
	m.refusals = newRefusals(m)
	m.relayed = promauto.With(m.registry).NewCounter(prometheus.CounterOpts{
		Name: "pgpillar_master_audit_events_relayed_total", Help: "Events that agents have had stored.",
	})
	needs := rights{}
	allow(m, needs, roleAgent, wire.Pull, paced(m.pull))
	allow(m, needs, roleAgent, wire.Publish, m.relay)
	allow(m, needs, roleSIEM, wire.OpenConsumer, m.siems.open)
	allow(m, needs, wire.RoleViewer, wire.Status, m.control.Status)
	allow(m, needs, wire.RoleViewer, wire.Plan, m.control.Plan)
	allow(m, needs, wire.RoleViewer, wire.Import, m.control.Import)
	allow(m, needs, wire.RoleViewer, wire.Audit, m.readTrail)
	allow(m, needs, wire.RoleViewer, wire.Verify, m.verifyTrail)
	allow(m, needs, wire.RoleViewer, wire.Rules, m.control.Rules)
	// It is a seat in fleet.yaml that lets someone approve.
	allow(m, needs, wire.RoleViewer, wire.Approve, m.control.Approve)
	allow(m, needs, wire.RoleOperator, wire.Apply, m.control.Apply)
	allow(m, needs, wire.RoleOperator, wire.Override, m.control.Override)
	m.serveKeys(needs)
	m.serveReview(needs)
	m.serveOrders(needs)
	m.serveDiagnosis(needs)
	m.serveRotation(needs)
	limitRequests(m.conn)

	m.conn.Guard = func(ctx context.Context, peer mtls.Identity, verb string) error {
		if has := m.roleOf(peer); !includes(has, needs[verb]) {
			return m.refusals.record(ctx, peer, fmt.Errorf("%s needs the role %s, and %s has the role %s", verb, needs[verb], peer, has))
		}
		return nil
	}
	m.conn.Misdirected = func(ctx context.Context, peer mtls.Identity) {
		_ = m.refusals.record(ctx, peer, errors.New("a request named a reply subject outside the sender's own inbox")) // There is nobody to tell.
	}
	if err := m.conn.Listen(ctx); err != nil {
		return err
	}
	if err := errors.Join(m.config.writeOperatorFile(m.URL), m.enrolAdmin(ctx)); err != nil {
		return err
	}
	m.control.Start()
	m.closers.add(m.broker.Open(m.admit))
	return nil
}

func (m *term) roleOf(peer mtls.Identity) wire.Role {
	if peer.Kind != mtls.Operator {
		return wire.Role(peer.Kind)
	}
	enrolment, _ := m.store.Enrolments.Get(peer.String())
	return enrolment.Role
}

func operatorRoles() []wire.Role {
	return []wire.Role{wire.RoleViewer, wire.RoleOperator, wire.RoleAdmin}
}

func includes(has, needs wire.Role) bool {
	rank := slices.Index(operatorRoles(), needs)
	return has == needs || needs == roleEnrolled && has != roleJoin || rank >= 0 && slices.Index(operatorRoles(), has) > rank
}

func (m *term) admit(ctx context.Context, id mtls.Identity, cert *x509.Certificate) (consumer string, err error) {
	return m.siems.consumerOf(id), m.checkCertificate(ctx, id, cert)
}

func (m *term) checkCertificate(ctx context.Context, id mtls.Identity, cert *x509.Certificate) error {
	if !m.holds() {
		return broker.ErrNotActive
	}
	enrolment, _ := m.store.Enrolments.Get(id.String())
	token, _ := m.tokens.Get(id.String())
	switch {
	case token.Fingerprint == mtls.Fingerprint(cert.Raw):
		return nil
	case enrolment.Holds(cert.Raw) && (enrolment.Until.IsZero() || time.Now().Before(enrolment.Until)):
		return nil
	case slices.ContainsFunc(m.requests.All(), func(r store.Request) bool {
		return r.State == wire.KeyPending && r.Enrolment.Identity == id && r.Enrolment.Holds(cert.Raw)
	}):
		return errors.New("the key waits for `pgpillar key accept`")
	}
	return m.refusals.record(ctx, id, fmt.Errorf("the certificate %.16s is not for the key that is enrolled for %s", mtls.Fingerprint(cert.Raw), id))
}

func (m *term) pull(_ context.Context, node mtls.Identity, report wire.NodeReport) (struct{}, error) {
	m.control.Pulled(node, report)
	return struct{}{}, nil
}
