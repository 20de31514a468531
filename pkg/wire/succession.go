package wire

import "sync"

// succession tells a peer's waiting calls that another master has taken over.
type succession struct {
	mu       sync.Mutex
	epoch    int64
	replaced chan struct{}
}

// next is closed when a higher epoch than any so far is heard.
func (s *succession) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replaced == nil {
		s.replaced = make(chan struct{})
	}
	return s.replaced
}

func (s *succession) hear(epoch int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if epoch > s.epoch && s.replaced != nil {
		close(s.replaced)
		s.replaced = nil
	}
	s.epoch = max(s.epoch, epoch)
}
