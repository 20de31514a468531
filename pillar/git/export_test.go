package git

import (
	"context"
	"io"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// SetStallLimit returns the limit that it replaces.
func (r *Repository) SetStallLimit(limit time.Duration) (before time.Duration) {
	before, r.stallLimit = r.stallLimit, limit
	return before
}

// BeforeNextPack runs meanwhile once the next download has seen what the cache lacks, and before it asks for that.
func (r *Repository) BeforeNextPack(meanwhile func()) {
	dial := r.dial
	r.dial = func(ctx context.Context, dog watchdog) (origin, error) {
		r.dial = dial
		from, err := dial(ctx, dog)
		return delayed{from, meanwhile}, err
	}
}

type delayed struct {
	origin
	meanwhile func()
}

func (d delayed) pack(ctx context.Context, wants []plumbing.Hash, cache *store, to io.Writer) error {
	d.meanwhile()
	return d.origin.pack(ctx, wants, cache, to)
}
