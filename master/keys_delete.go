package master

import (
	"context"
	"errors"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// unenrol needs m.issuing.
func (m *term) unenrol(ctx context.Context, actor string, enrolment store.Enrolment) error {
	id := enrolment.Identity
	if err := m.store.Enrolments.Delete(ctx, id.String()); err != nil {
		return err
	}
	// Or the holder could let itself in again: an operator by its own tokens, a node by one that accepts unasked.
	return errors.Join(m.disconnect(ctx, enrolment), m.withdrawTokens(ctx, actor, func(t store.Token) bool {
		return t.By == id.String() || t.Accept && t.Identity.Cluster == id.Cluster
	}))
}

// disconnect follows the end of an enrolment. An agent's goes to its cluster's ledger first, while that agent can still write it.
func (m *term) disconnect(ctx context.Context, ended store.Enrolment) (err error) {
	ctx = context.WithoutCancel(ctx) // A caller that gives up must not leave the holder connected.
	if ended.Identity.Kind == mtls.Agent {
		err = m.control.RecordDeletion(ctx, ended)
	}
	return errors.Join(err, m.broker.Kick(ctx, ended.Identity))
}

// deleteAgain deletes an agent's key that a restore has brought back.
func (m *term) deleteAgain(ctx context.Context, agent store.Enrolment) error {
	m.issuing.Lock()
	defer m.issuing.Unlock()
	id, actor := agent.Identity, string(mtls.Master)
	if now, enrolled := m.store.Enrolments.Get(id.String()); !enrolled || now.Serial != agent.Serial {
		return nil
	}
	m.log.Warn("a restore brought back a key that the cluster's ledger knows as deleted, so it is deleted again", "peer", id.String())
	if err := m.recordKey(ctx, audit.KeyDeleted, actor, id, "key "+agent.Fingerprint+", which the cluster's ledger knows as deleted"); err != nil {
		return err
	}
	return m.unenrol(ctx, actor, agent)
}

// withdrawTokens needs m.issuing.
func (m *term) withdrawTokens(ctx context.Context, actor string, which func(store.Token) bool) error {
	for _, token := range m.tokens.All() {
		if !which(token) {
			continue
		}
		if err := m.recordKey(ctx, audit.KeyDeleted, actor, token.Identity, "key "+token.Fingerprint); err != nil {
			return err
		}
		if err := m.deleteToken(ctx, token.Identity); err != nil {
			return err
		}
	}
	return nil
}

func (m *term) deleteToken(ctx context.Context, id mtls.Identity) error {
	if err := m.tokens.Delete(ctx, id.String()); err != nil {
		return err
	}
	return m.broker.Kick(ctx, id)
}
