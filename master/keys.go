package master

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (m *term) serveKeys(needs rights) {
	allow(m, needs, roleJoin, wire.Join, m.join)
	allow(m, needs, roleEnrolled, wire.Renew, m.renew)
	allow(m, needs, wire.RoleAdmin, wire.IssueKey, m.issueKey)
	allow(m, needs, wire.RoleAdmin, wire.IssueToken, m.issueToken)
	allow(m, needs, wire.RoleAdmin, wire.ListKeys, m.listKeys)
	allow(m, needs, wire.RoleAdmin, wire.DecideKey, m.decideKey)
	allow(m, needs, wire.RoleAdmin, wire.RollOver, m.rollOver)
}

func (m *term) recordKey(ctx context.Context, kind audit.Type, actor string, id mtls.Identity, message string) error {
	return m.trail.Record(ctx, kind, id.String(), audit.Data{Actor: actor, Outcome: audit.Succeeded, Cluster: id.Cluster, Message: message})
}

func (m *term) enrol(ctx context.Context, actor string, enrolment store.Enrolment) error {
	message := "key " + enrolment.Fingerprint
	if enrolment.Role != "" {
		message += " with the role " + string(enrolment.Role)
	}
	if err := m.recordKey(ctx, audit.KeyIssued, actor, enrolment.Identity, message); err != nil {
		return err
	}
	if enrolment.Identity.Kind == mtls.Agent {
		enrolment.Serial = rand.Text()
	}
	return m.store.Enrolments.Put(ctx, enrolment.Identity.String(), enrolment)
}

func (m *term) issueKey(ctx context.Context, operator mtls.Identity, request wire.KeyRequest) (issued wire.IssuedKey, err error) {
	// A replaced key must not come with more than the old one had, just because a flag was left out.
	before, _ := m.keyOf(request.Identity)
	if request.Replace && !before.Until.IsZero() && request.ValidFor == 0 {
		return issued, fmt.Errorf("%s has a fixed life; give --valid-for again or, for one that renews, delete the key first", request.Identity)
	}
	request.Role = cmp.Or(request.Role, before.Role, wire.RoleOperator)
	enrolment, err := m.enrolmentFor(request)
	if err != nil {
		return issued, err
	}
	holder, err := pki.ParseHolder(request.CSR, request.PublicKey)
	if err != nil {
		return issued, err
	}

	m.issuing.Lock()
	defer m.issuing.Unlock()
	before, known := m.keyOf(request.Identity)
	if known && !request.Replace {
		return issued, m.refusals.record(ctx, operator, fmt.Errorf("%s has a key already; --replace withdraws it", request.Identity))
	}
	chain, cert, err := m.certify(ctx, enrolment, holder)
	if err != nil {
		return issued, err
	}
	var consumer string
	if request.Identity.Kind == mtls.SIEM {
		if consumer, err = m.siems.assign(ctx, request.Identity); err != nil {
			return issued, err
		}
	}
	if err := m.enrol(ctx, operator.String(), m.withCertificate(enrolment, chain, cert)); err != nil {
		return issued, err
	}
	if restored, waits := m.requests.Get(store.Request{Enrolment: before}.Name()); waits {
		if err := m.requests.Delete(ctx, restored.Name()); err != nil {
			return issued, err
		}
	}
	// Operators who replace their own key need their connection for the answer.
	if known && request.Identity != operator {
		err = m.disconnect(ctx, before)
	}
	return wire.IssuedKey{Master: m.URL, Certificate: chain, Trust: m.keys.Trust(), Consumer: consumer}, err
}

// keyOf gives the key that is enrolled for an identity, or that was until a restore.
func (m *term) keyOf(id mtls.Identity) (store.Enrolment, bool) {
	if enrolment, enrolled := m.store.Enrolments.Get(id.String()); enrolled {
		return enrolment, true
	}
	for _, request := range m.requests.All() {
		if request.Restored && request.Enrolment.Identity == id {
			return request.Enrolment, true
		}
	}
	return store.Enrolment{}, false
}

func (m *term) enrolmentFor(request wire.KeyRequest) (store.Enrolment, error) {
	enrolment, end := store.Enrolment{Identity: request.Identity}, m.keys.Authority().NotAfter
	if request.ValidFor != 0 {
		enrolment.Until = time.Now().Add(request.ValidFor)
	}
	switch kind := request.Identity.Kind; {
	case request.ValidFor < 0 || enrolment.Until.After(end):
		return enrolment, fmt.Errorf("a certificate must end after now and before the authority's, on %s", end.Format(time.DateOnly))
	case request.Identity == admin():
		return enrolment, fmt.Errorf("%s is the master's own; to replace its key, delete the folder %s beside the master's keys and restart the master", admin(), adminDir)
	case kind == mtls.Operator && !slices.Contains(operatorRoles(), request.Role):
		return enrolment, fmt.Errorf("there is no role %q; choose viewer, operator or admin", request.Role)
	case kind == mtls.Operator:
		enrolment.Role = request.Role
	case kind == mtls.Agent:
		enrolment.SealKey = request.SealKey
		return enrolment, checkSealKey(request.SealKey)
	case kind != mtls.SIEM:
		return enrolment, errors.New("certificates are issued to agents, operators and SIEMs only")
	}
	return enrolment, nil
}

func checkSealKey(key []byte) error {
	if _, err := ecdh.X25519().NewPublicKey(key); err != nil {
		return fmt.Errorf("the agent's sealing key: %w", err)
	}
	return nil
}
