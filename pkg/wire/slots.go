package wire

import (
	"context"
	"sync"

	"github.com/pgpillar/pgpillar/pkg/mtls"
)

// Slots limits how much of one kind of work each peer has under way.
type Slots struct {
	perPeer int

	mu    sync.Mutex
	peers map[mtls.Identity]*peerSlots
}

type peerSlots struct {
	taken chan struct{}
	// users counts those who hold a slot or wait for one.
	users int
}

// NewSlots gives each peer that many.
func NewSlots(perPeer int) *Slots {
	return &Slots{perPeer: perPeer, peers: map[mtls.Identity]*peerSlots{}}
}

// Take waits for one of the peer's slots.
func (s *Slots) Take(ctx context.Context, peer mtls.Identity) (release func(), err error) {
	taken := s.addUsers(peer, 1)
	select {
	case taken <- struct{}{}:
		return func() {
			<-taken
			s.addUsers(peer, -1)
		}, nil
	case <-ctx.Done():
		s.addUsers(peer, -1)
		return nil, context.Cause(ctx)
	}
}

func (s *Slots) addUsers(peer mtls.Identity, n int) (taken chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.peers[peer]
	if own == nil {
		own = &peerSlots{taken: make(chan struct{}, s.perPeer)}
		s.peers[peer] = own
	}
	if own.users += n; own.users == 0 {
		delete(s.peers, peer)
	}
	return own.taken
}
