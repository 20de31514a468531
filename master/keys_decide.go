package master

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func (m *term) listKeys(context.Context, mtls.Identity, struct{}) (keys []wire.Key, _ error) {
	for _, e := range m.store.Enrolments.All() {
		key := wire.Key{Identity: e.Identity, State: wire.KeyAccepted, Fingerprint: e.Fingerprint, Expires: e.Held.Expires, Role: e.Role}
		switch {
		case lapsed(e):
			key.Note = "expired"
		case !e.Until.IsZero():
			key.Note = "does not renew"
		case e.Certificate == nil:
			key.Note = "has not connected yet"
		}
		keys = append(keys, key)
	}
	for _, r := range m.requests.All() {
		key := wire.Key{Identity: r.Enrolment.Identity, State: r.State, Fingerprint: r.Enrolment.Fingerprint, Expires: r.Expires, Role: r.Enrolment.Role}
		switch {
		case r.Restored:
			key.Expires, key.Note = r.Enrolment.Held.Expires, "restored from a backup"
		case r.State == wire.KeyDenied:
			key.Note = "a second key for this name"
		}
		keys = append(keys, key)
	}
	for _, t := range m.tokens.All() {
		keys = append(keys, wire.Key{Identity: t.Identity, State: wire.KeyToken, Fingerprint: t.Fingerprint, Expires: t.Expires, Note: describeToken(t)})
	}
	slices.SortFunc(keys, func(a, b wire.Key) int {
		return cmp.Or(cmp.Compare(a.Identity.String(), b.Identity.String()), cmp.Compare(a.State, b.State), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return keys, nil
}

func lapsed(e store.Enrolment) bool {
	return !e.Held.Expires.IsZero() && time.Now().After(e.Held.Expires)
}

func (m *term) decideKey(ctx context.Context, operator mtls.Identity, decision wire.KeyDecision) (done struct{}, err error) {
	m.issuing.Lock()
	defer m.issuing.Unlock()
	id, actor, key := decision.Identity, operator.String(), "key "+decision.Fingerprint
	request, asked := m.requests.Get(store.Request{Enrolment: store.Enrolment{Identity: id, Fingerprint: decision.Fingerprint}}.Name())
	enrolment, enrolled := m.store.Enrolments.Get(id.String())
	token, isToken := m.tokens.Get(id.String())
	var remove func() error
	switch deleting := decision.To == wire.KeyDeleted; {
	case asked && decision.To == wire.KeyAccepted && enrolled:
		return done, fmt.Errorf("%s has a key already; if the node was rebuilt, delete that one first with --fingerprint %.16s", id, enrolment.Fingerprint)
	case asked && decision.To == wire.KeyAccepted:
		if id.Kind == mtls.Operator {
			defer m.control.CatchUp() // The operator's approvals count again.
		}
		return done, m.accept(ctx, actor, request)
	case asked && decision.To == wire.KeyRejected:
		if err = m.recordKey(ctx, audit.KeyRejected, actor, id, key); err == nil {
			request.State = wire.KeyRejected
			err = m.requests.Put(ctx, request.Name(), request)
		}
		return done, err
	case deleting && asked:
		remove = func() error { return m.requests.Delete(ctx, request.Name()) }
	case deleting && (id == admin() || id == operator):
		return done, fmt.Errorf("%s is your own or the master's identity, which cannot be deleted", id)
	case deleting && enrolled && enrolment.Fingerprint == decision.Fingerprint:
		remove = func() error { return m.unenrol(ctx, actor, enrolment) }
	case deleting && isToken && token.Fingerprint == decision.Fingerprint:
		remove = func() error { return m.deleteToken(ctx, id) }
	default:
		return done, fmt.Errorf("%s no longer has the key %.16s that could be %s; see `pgpillar key list`", id, decision.Fingerprint, decision.To)
	}
	if err := m.recordKey(ctx, audit.KeyDeleted, actor, id, key); err != nil {
		return done, err
	}
	return done, remove()
}
