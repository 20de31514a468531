package approval

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

// pinInterval is how often a login that could not be pinned is tried again.
const pinInterval = 10 * time.Minute

// Pinner pins the logins of the accepted rules to their accounts. It has a worker of its own, so that a slow forge holds up no commit.
type Pinner struct {
	// accounts is nil without a forge.
	accounts *Accounts
	logger   *slog.Logger
	rules    atomic.Pointer[release.Rules]
	changed  daemon.Signal
}

func newPinner(config Config) (*Pinner, error) {
	p := &Pinner{logger: config.Log, changed: daemon.NewSignal()}
	pins, err := store.Load[Pin](config.Store, "account")
	if config.Forge != nil {
		p.accounts = &Accounts{Forge: config.Forge, Pins: pins}
	}
	return p, err
}

// Follow takes the accepted rules, which may be nil.
func (p *Pinner) Follow(rules *release.Rules) {
	if p.rules.Swap(rules) != rules {
		p.changed.Raise()
	}
}

// Run works until ctx ends.
func (p *Pinner) Run(ctx context.Context) {
	p.changed.Every(ctx, pinInterval, func(ctx context.Context) {
		rules := p.rules.Load()
		if p.accounts == nil || rules == nil {
			return
		}
		if err := p.accounts.PinAll(ctx, rules.Fleet); err != nil && ctx.Err() == nil {
			p.logger.Warn("could not find the forge account of every person in fleet.yaml", "error", err)
		}
	})
}
