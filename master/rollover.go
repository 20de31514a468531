package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const nudgeTimeout, nudgesAtOnce = 30 * time.Second, 32

// openKeys takes up the stage that the store says. The keys themselves are only ever in the folder.
func (m *term) openKeys(ctx context.Context) (err error) {
	if m.tokens, err = store.Load[store.Token](m.store, store.TokenTable); err != nil {
		return err
	}
	if m.requests, err = store.Load[store.Request](m.store, store.RequestTable); err != nil {
		return err
	}
	if m.rollover, err = store.Load[pki.State](m.store, "rollover"); err != nil {
		return err
	}
	m.rolling.Lock()
	defer m.rolling.Unlock()
	return m.adoptKeys(ctx)
}

func (m *term) adoptKeys(ctx context.Context) error {
	state, rolled := m.rollover.Get("")
	if !rolled || state == m.keys.State() {
		return nil
	}
	if err := m.keys.Adopt(state); err != nil {
		return err
	}
	m.renewOwn(ctx) // If that fails, the broker is listed as lagging.
	return nil
}

func (m *term) rollOver(ctx context.Context, operator mtls.Identity, step wire.RolloverStep) (status wire.Rollover, err error) {
	m.rolling.Lock()
	defer m.rolling.Unlock()
	state := m.keys.State()
	switch under := state.Other != ""; {
	case step.Action == "status":
	case step.Action == "start" && under:
		err = errors.New("a rollover is under way; go on with `pgpillar key rollover next`")
	case step.Action == "start":
		if state.Other, err = m.keys.Prepare(ctx, m.config.Certificates, m.config.brokerHost()); err == nil {
			err = m.advance(ctx, operator, state, "announced the keys "+state.Other)
		}
	case !under:
		err = errors.New("no rollover is under way; begin one with `pgpillar key rollover start`")
	case step.Action == "cancel" && !state.Switched:
		err = m.retire(ctx, operator, "cancelled the keys ")
	case step.Action == "next":
		if status, err = m.rolloverStatus(ctx); err != nil || len(status.Lagging) > 0 && !step.Force {
			status.Held = true
			return status, err
		}
		if forced := fmt.Sprintf("with %d lagging, ", len(status.Lagging)); state.Switched {
			err = m.retire(ctx, operator, forced+"retired the keys ")
		} else {
			err = m.switchKeys(ctx, operator, forced)
		}
	default:
		err = errors.New("the new keys are in use, so this rollover can only be finished, with `pgpillar key rollover next`")
	}
	if err != nil {
		return status, err
	}
	return m.rolloverStatus(ctx)
}

// switchKeys ends the join tokens, whose own authority never rolls over.
func (m *term) switchKeys(ctx context.Context, operator mtls.Identity, message string) error {
	m.issuing.Lock()
	err := m.withdrawTokens(ctx, operator.String(), func(store.Token) bool { return true })
	m.issuing.Unlock()
	if err != nil {
		return err
	}
	state := m.keys.State()
	return m.advance(ctx, operator, pki.State{Current: state.Other, Other: state.Current, Switched: true}, message+"switched to the keys "+state.Other)
}

func (m *term) advance(ctx context.Context, operator mtls.Identity, state pki.State, message string) error {
	if err := m.trail.Record(ctx, audit.RolledOver, "", audit.Data{Actor: operator.String(), Outcome: audit.Succeeded, Message: message}); err != nil {
		return err
	}
	if err := m.rollover.Put(ctx, "", state); err != nil {
		return err
	}
	if err := m.adoptKeys(ctx); err != nil {
		return err
	}
	return m.enrolAdmin(ctx)
}

func (m *term) retire(ctx context.Context, operator mtls.Identity, message string) error {
	state := m.keys.State()
	if err := m.advance(ctx, operator, pki.State{Current: state.Current}, message+state.Other); err != nil {
		return err
	}
	return m.keys.Discard(state.Other)
}

// rolloverStatus first has the daemons that are connected catch up.
func (m *term) rolloverStatus(ctx context.Context) (status wire.Rollover, err error) {
	m.nudge(ctx)
	authority := m.keys.Authority()
	status = wire.Rollover{Stage: wire.NoRollover, Authority: authority.Subject.String(), Expires: authority.NotAfter}
	if state := m.keys.State(); state.Switched {
		status.Stage = wire.Switched
	} else if state.Other != "" {
		status.Stage = wire.Announced
	}
	status.Lagging, err = m.broker.Lagging(ctx)
	for _, e := range m.store.Enrolments.All() {
		if why := m.lag(e); why != "" {
			status.Lagging = append(status.Lagging, wire.Laggard{Name: e.Identity.String(), Why: why})
		}
	}
	for _, r := range m.requests.All() {
		if r.State == wire.KeyPending && m.lag(r.Enrolment) != "" {
			status.Lagging = append(status.Lagging, wire.Laggard{Name: r.Enrolment.Identity.String(), Why: "is pending; accept or delete it"})
		}
	}
	slices.SortFunc(status.Lagging, func(a, b wire.Laggard) int { return cmp.Compare(a.Name, b.Name) })
	return status, err
}

// lag is empty for a peer that is up to date, and for one that has expired and must enrol again anyway.
func (m *term) lag(e store.Enrolment) (why string) {
	switch state, behind := m.keys.State(), e.Held.Trust != m.keys.Trust().Digest(); {
	case lapsed(e):
	case behind && state.Other == "":
		return "may still trust keys that were retired"
	case behind:
		return "does not trust the new keys yet"
	case state.Switched && e.Held.Authority != mtls.Fingerprint(m.keys.Authority().Raw):
		return "has no certificate from the new authority yet"
	}
	return ""
}

func (m *term) nudge(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, nudgeTimeout)
	defer cancel()
	var nudges errgroup.Group
	nudges.SetLimit(nudgesAtOnce)
	for _, e := range m.store.Enrolments.All() {
		if e.Identity.Kind != mtls.Operator && m.lag(e) != "" {
			nudges.Go(func() error {
				_, err := wire.RenewNow.Call(ctx, m.conn, e.Identity, struct{}{})
				return err
			})
		}
	}
	_ = nudges.Wait() // Whoever failed is listed as lagging.
}
