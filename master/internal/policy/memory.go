package policy

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// defaultMemory is how much the live heap may grow while a policy runs.
	defaultMemory = 256 << 20
	// heapInterval is the least time between two looks at the heap.
	heapInterval = time.Millisecond

	heapLive      = "/gc/heap/live:bytes"
	heapAllocated = "/memory/classes/heap/objects:bytes"
)

// heapLimit watches the heap of the whole process, since Go does not count memory by goroutine.
type heapLimit struct {
	growth, limit uint64
	// collectAt is the size, garbage included, from which it is worth collecting to learn what is live.
	collectAt uint64
	looked    time.Time
	exceeded  bool
}

func newHeapLimit(growth uint64) *heapLimit {
	limit := readHeap(heapLive) + growth
	return &heapLimit{growth: growth, limit: limit, collectAt: limit, looked: time.Now()}
}

func (h *heapLimit) check() (exceeded bool) {
	if h.exceeded || time.Since(h.looked) < heapInterval {
		return h.exceeded
	}
	if readHeap(heapAllocated) > h.collectAt {
		runtime.GC()
		live := readHeap(heapLive)
		h.exceeded, h.collectAt = live > h.limit, max(h.limit, live+h.growth/4)
	}
	h.looked = time.Now()
	return h.exceeded
}

func readHeap(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// stopper is a topdown.Cancel. OPA asks it before each expression, and inside the builtins that loop, such as
// numbers.range. It does so on the policy's own goroutine, so the policy waits while the heap is measured.
type stopper struct {
	done   <-chan struct{}
	cancel context.CancelFunc
	heap   *heapLimit
}

func (s stopper) Cancel() { s.cancel() }

func (s stopper) Cancelled() bool {
	select {
	case <-s.done:
		return true
	default:
		return s.heap.check()
	}
}
