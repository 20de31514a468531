// Package leadership makes one of several masters the active one. It only says who
// should act: what keeps a former holder from doing harm is the journal's
// positions, and the epoch that agents check.
package leadership

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

const (
	bucket = "pgpillar-lease"
	key    = "active"
	// beats is how often within its life a lease is renewed, or asked for.
	beats = 15
)

var errLost = errors.New("the lease has run out")

// Lease is one master's claim.
type Lease struct {
	kv   jetstream.KeyValue
	life time.Duration
	// claim differs from any other, since revisions start again with the bucket.
	claim    string
	revision uint64
	until    atomic.Pointer[time.Time]
}

// Await returns once the lease is ours, and is kept by Keep.
func Await(ctx context.Context, js jetstream.JetStream, life time.Duration, replicas int) (*Lease, error) {
	open, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	kv, err := js.CreateOrUpdateKeyValue(open, jetstream.KeyValueConfig{Bucket: bucket, TTL: life, Replicas: replicas})
	if err != nil {
		return nil, fmt.Errorf("opening the lease: %w", err)
	}
	l := &Lease{kv: kv, life: life, claim: rand.Text()}
	l.until.Store(&time.Time{})
	for l.renew(ctx) != nil {
		if !daemon.Sleep(ctx, l.life/beats) {
			return nil, ctx.Err()
		}
	}
	return l, nil
}

// renew counts the lease's life from before it asks, and keeps a margin for clocks that run apart.
func (l *Lease) renew(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*l.life/beats)
	defer cancel()
	asked, revision := time.Now(), l.revision
	if revision == 0 {
		revision, err = l.kv.Create(ctx, key, []byte(l.claim))
	} else {
		revision, err = l.kv.Update(ctx, key, []byte(l.claim), revision)
	}
	if err == nil {
		l.revision = revision
		l.until.Store(new(asked.Add(l.life - 2*l.life/beats)))
		return nil
	}
	// An earlier attempt may have been stored with its answer lost.
	if entry, getErr := l.kv.Get(ctx, key); getErr == nil && string(entry.Value()) == l.claim {
		l.revision = entry.Revision()
	} else if !l.Held() {
		l.revision = 0
	}
	return err
}

// Held goes by the clock alone, so it is right at once in a process that was paused.
func (l *Lease) Held() bool { return time.Now().Before(*l.until.Load()) }

// Keep renews the lease until it is lost or ctx ends.
func (l *Lease) Keep(ctx context.Context) error {
	for daemon.Sleep(ctx, l.life/beats) {
		if !l.Held() {
			return errLost
		}
		_ = l.renew(ctx) // There are more beats before it runs out.
	}
	return ctx.Err()
}

// Release lets another master take over without waiting. Keep must have returned.
func (l *Lease) Release() {
	l.until.Store(&time.Time{})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Failing that, it runs out.
	if entry, err := l.kv.Get(ctx, key); err == nil && string(entry.Value()) == l.claim {
		_ = l.kv.Delete(ctx, key, jetstream.LastRevision(entry.Revision()))
	}
}
