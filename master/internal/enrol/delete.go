package enrol

import (
	"context"
	"errors"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// unenrol needs k.issuing.
func (k *Keys) unenrol(ctx context.Context, actor string, enrolment store.Enrolment) error {
	id := enrolment.Identity
	if err := k.Store.Enrolments.Delete(ctx, id.String()); err != nil {
		return err
	}
	// Tokens are deleted too, or the holder could join again: an operator with its own, a node with one that accepts automatically.
	return errors.Join(k.disconnect(ctx, enrolment), k.withdrawTokens(ctx, actor, func(t store.Token) bool {
		return t.By == id.String() || t.Accept && t.Identity.Cluster == id.Cluster
	}))
}

// disconnect follows the end of an enrolment. An agent's goes to its cluster's ledger first, while that agent can still write it.
func (k *Keys) disconnect(ctx context.Context, ended store.Enrolment) (err error) {
	ctx = context.WithoutCancel(ctx) // A caller that gives up must not leave the holder connected.
	if ended.Identity.Kind == mtls.Agent {
		err = k.AgentDeleted(ctx, ended)
	}
	return errors.Join(err, k.Broker.Kick(ctx, ended.Identity))
}

// deleteAgain deletes an agent's key that a restore has brought back.
func (k *Keys) deleteAgain(ctx context.Context, agent store.Enrolment) error {
	k.issuing.Lock()
	defer k.issuing.Unlock()
	id, actor := agent.Identity, string(mtls.Master)
	if now, enrolled := k.Store.Enrolments.Get(id.String()); !enrolled || now.Serial != agent.Serial {
		return nil
	}
	k.Log.Warn("a restore brought back a key that the cluster's ledger knows as deleted, so it is deleted again", "peer", id.String())
	if err := k.recordKey(ctx, audit.KeyDeleted, actor, id, "key "+agent.Fingerprint+", which the cluster's ledger knows as deleted"); err != nil {
		return err
	}
	return k.unenrol(ctx, actor, agent)
}

// withdrawTokens needs k.issuing.
func (k *Keys) withdrawTokens(ctx context.Context, actor string, which func(store.Token) bool) error {
	for _, token := range k.tokens.All() {
		if !which(token) {
			continue
		}
		if err := k.recordKey(ctx, audit.KeyDeleted, actor, token.Identity, "key "+token.Fingerprint); err != nil {
			return err
		}
		if err := k.deleteToken(ctx, token.Identity); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keys) deleteToken(ctx context.Context, id mtls.Identity) error {
	if err := k.tokens.Delete(ctx, id.String()); err != nil {
		return err
	}
	return k.Broker.Kick(ctx, id)
}
