package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// maxConsumerName is well within NATS's limit of 255 bytes.
const maxConsumerName = 100

// siems gives each SIEM a consumer of its own, so that none takes another's events.
type siems struct {
	assigned  *store.Table[store.Consumer]
	consumers trail.Consumers
	trail     *trail.Trail
	// keys lists the SIEMs that have a key, accepted or pending.
	keys func() []mtls.Identity
	log  *slog.Logger

	// mu is held while a consumer is assigned, created or rewound.
	mu sync.Mutex
}

// openSIEMs leaves a failure to the next try, since locks and releases must not wait for a SIEM.
func (m *term) openSIEMs(ctx context.Context) (err error) {
	m.siems = &siems{consumers: trail.Consumers{JetStream: m.broker.Store}, trail: m.trail, keys: m.siemKeys, log: m.log}
	if m.siems.assigned, err = store.Load[store.Consumer](m.store, "consumer"); err != nil {
		return err
	}
	if err := m.siems.repair(ctx); err != nil {
		m.log.Error("could not open the SIEMs' consumers", "error", err)
	}
	return nil
}

func (m *term) siemKeys() (ids []mtls.Identity) {
	for _, e := range m.store.Enrolments.All() {
		ids = append(ids, e.Identity)
	}
	for _, r := range m.requests.All() {
		if r.State == wire.KeyPending {
			ids = append(ids, r.Enrolment.Identity)
		}
	}
	ids = slices.DeleteFunc(ids, func(id mtls.Identity) bool { return id.Kind != mtls.SIEM })
	slices.SortFunc(ids, func(a, b mtls.Identity) int { return cmp.Compare(a.Name, b.Name) })
	return ids
}

// consumerOf is empty for an identity that has none.
func (s *siems) consumerOf(id mtls.Identity) string {
	consumer, _ := s.assigned.Get(id.String())
	return consumer.Name
}

// repair makes sure that each SIEM has its consumer. One that was lost begins at the oldest event.
func (s *siems) repair(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.splitShared(ctx)
	if errors.Is(err, disk.ErrFull) {
		return nil
	}
	for _, id := range s.keys() {
		if name := s.consumerOf(id); name != "" {
			err = errors.Join(err, s.consumers.Open(ctx, name, 0))
		}
	}
	return err
}

// splitShared upgrades a store in which all SIEMs shared one consumer. The first keeps it, and the others begin at its position.
func (s *siems) splitShared(ctx context.Context) error {
	sharing := map[string]mtls.Identity{}
	for _, id := range s.keys() {
		if s.consumerOf(id) == "" {
			sharing[id.String()] = id
		}
	}
	if len(sharing) == 0 {
		return nil
	}
	positions, err := s.consumers.Positions(ctx)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(sharing))
	if len(names) > 1 {
		first, err := s.trail.FirstIssued(ctx, names)
		if err != nil {
			return err
		}
		if i := slices.Index(names, first); i > 0 {
			names[0], names[i] = names[i], names[0]
		}
	}
	for _, name := range names {
		consumer := s.unused(sharing[name])
		if err := s.consumers.Open(ctx, consumer.Name, positions[wire.FirstConsumer]); err != nil {
			return err
		}
		if err := s.assigned.Put(ctx, name, consumer); err != nil {
			return err
		}
		s.log.Info("a SIEM now has a consumer of its own", "peer", name, "consumer", consumer.Name)
	}
	return nil
}

// unused names the consumer for an identity that has none.
func (s *siems) unused(id mtls.Identity) store.Consumer {
	name := wire.FirstConsumer
	if len(s.assigned.All()) > 0 {
		name += "-" + wire.Token(id.Name)
	}
	if len(name) > maxConsumerName {
		name = fmt.Sprintf("%.*s-%.16s", maxConsumerName, name, mtls.Fingerprint([]byte(id.Name)))
	}
	return store.Consumer{Identity: id, Name: name}
}

// assign returns the consumer of an identity that is about to get a key. A new one begins at the oldest event.
func (s *siems) assign(ctx context.Context, id mtls.Identity) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.splitShared(ctx); err != nil {
		return "", err
	}
	if name := s.consumerOf(id); name != "" {
		return name, s.consumers.Open(ctx, name, 0)
	}
	consumer := s.unused(id)
	// The shared consumer may still be there, moved on by a SIEM that was deleted before the upgrade.
	if err := s.consumers.Rewind(ctx, consumer.Name, 0); err != nil {
		return "", err
	}
	return consumer.Name, s.assigned.Put(ctx, id.String(), consumer)
}

// open tells a SIEM the name of its consumer, and rewinds that if it is asked to.
func (s *siems) open(ctx context.Context, id mtls.Identity, request wire.ConsumerRequest) (string, error) {
	name := s.consumerOf(id)
	if name == "" {
		return "", fmt.Errorf("%s has no consumer yet; see the master's log, and `pgpillar doctor`", id)
	}
	if request.Since.IsZero() {
		return name, nil
	}
	after, err := s.trail.PositionBefore(ctx, request.Since)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.Info("a SIEM replays the trail", "peer", id.String(), "since", request.Since)
	return name, s.consumers.Rewind(ctx, name, after)
}

// backlog counts the events that a SIEM has not acknowledged.
func (s *siems) backlog(ctx context.Context, id mtls.Identity) (uint64, error) {
	return s.consumers.Backlog(ctx, s.consumerOf(id))
}
