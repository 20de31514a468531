// Package siem gives each SIEM a consumer of the audit trail of its own, so that none takes another's events.
package siem

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// maxConsumerName is well within NATS's limit of 255 bytes.
const maxConsumerName = 100

// backlogWarning is how many events may wait for a SIEM before `doctor` warns.
const backlogWarning = 10_000

// Consumers knows which SIEM reads which consumer.
type Consumers struct {
	assigned  *store.Table[store.Consumer]
	consumers trail.Consumers
	trail     *trail.Trail
	keys      func() []mtls.Identity
	log       *slog.Logger

	// mu is held while a consumer is assigned, created or rewound.
	mu sync.Mutex
}

// Load reads which SIEM has which consumer. keys lists the SIEMs that have a key, accepted or pending.
func Load(s *store.Store, js jetstream.JetStream, t *trail.Trail, keys func() []mtls.Identity, log *slog.Logger) (*Consumers, error) {
	assigned, err := store.Load[store.Consumer](s, "consumer")
	return &Consumers{assigned: assigned, consumers: trail.Consumers{JetStream: js}, trail: t, keys: keys, log: log}, err
}

// Of is empty for an identity that has none.
func (s *Consumers) Of(id mtls.Identity) string {
	consumer, _ := s.assigned.Get(id.String())
	return consumer.Name
}

// Repair makes sure that each SIEM has its consumer. One that was lost begins at the oldest event.
func (s *Consumers) Repair(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.splitShared(ctx)
	if errors.Is(err, disk.ErrFull) {
		return nil
	}
	for _, id := range s.keys() {
		if name := s.Of(id); name != "" {
			err = errors.Join(err, s.consumers.Open(ctx, name, 0))
		}
	}
	return err
}

// splitShared upgrades a store in which all SIEMs shared one consumer. The first keeps it, and the others begin at its position.
func (s *Consumers) splitShared(ctx context.Context) error {
	sharing := map[string]mtls.Identity{}
	for _, id := range s.keys() {
		if s.Of(id) == "" {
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
		if err := s.consumers.Open(ctx, consumer.Name, positions[protocol.FirstConsumer]); err != nil {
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
func (s *Consumers) unused(id mtls.Identity) store.Consumer {
	name := protocol.FirstConsumer
	if len(s.assigned.All()) > 0 {
		name += "-" + wire.Token(id.Name)
	}
	if len(name) > maxConsumerName {
		name = fmt.Sprintf("%.*s-%.16s", maxConsumerName, name, mtls.Fingerprint([]byte(id.Name)))
	}
	return store.Consumer{Identity: id, Name: name}
}

// Assign returns the consumer of an identity that is about to get a key. A new one begins at the oldest event.
func (s *Consumers) Assign(ctx context.Context, id mtls.Identity) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.splitShared(ctx); err != nil {
		return "", err
	}
	if name := s.Of(id); name != "" {
		return name, s.consumers.Open(ctx, name, 0)
	}
	consumer := s.unused(id)
	// The shared consumer may still be there, moved on by a SIEM that was deleted before the upgrade.
	if err := s.consumers.Rewind(ctx, consumer.Name, 0); err != nil {
		return "", err
	}
	return consumer.Name, s.assigned.Put(ctx, id.String(), consumer)
}

// Open tells a SIEM the name of its consumer, and rewinds that if it is asked to.
func (s *Consumers) Open(ctx context.Context, id mtls.Identity, request protocol.ConsumerRequest) (string, error) {
	name := s.Of(id)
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

// LargestBacklog is that of the SIEM which is furthest behind.
func (s *Consumers) LargestBacklog(ctx context.Context) (most uint64, _ error) {
	for _, id := range s.keys() {
		events, err := s.consumers.Backlog(ctx, s.Of(id))
		if err != nil {
			return 0, err
		}
		most = max(most, events)
	}
	return most, nil
}

// Examine reports each SIEM's backlog, for `doctor`.
func (s *Consumers) Examine(ctx context.Context) (checks checkup.List) {
	for _, id := range s.keys() {
		waiting, err := s.consumers.Backlog(ctx, s.Of(id))
		switch found := fmt.Sprintf("events waiting for the SIEM %s: %d", id.Name, waiting); {
		case err != nil:
			checks.Warn("siem", fmt.Sprintf("the consumer of %s does not answer: %s", id, err), "read the master's log")
		case waiting > backlogWarning:
			checks.Warn("siem", found, "check that `pgpillar audit forward`, or the SIEM's own reader, is running; delete the key of a SIEM that is no longer used")
		default:
			checks.Pass("siem", found)
		}
	}
	return checks
}
