package notify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/store"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

const (
	// A batch ends once no notice has come for quiet, or after longestBatch.
	quiet        = 2 * time.Second
	longestBatch = time.Minute
	// giveUpAfter is counted from the event, so that one message that a server never takes does not block all later ones.
	giveUpAfter = 24 * time.Hour
	// remembered is how many keys of sent messages are kept.
	remembered = 4000
	// saveEvery is how many events with no notice may have to be read again after a restart.
	saveEvery = 1000
)

// Trail is the audit trail.
type Trail interface {
	End() uint64
	Each(ctx context.Context, after, upTo uint64, visit func(position uint64, event audit.Event) error) error
}

// Config is what the followers work with.
type Config struct {
	Hooks  Hooks
	Trail  Trail
	Store  *store.Store
	Client *http.Client
	// Fleet is nil until fleet.yaml has been read.
	Fleet func() *fleet.Fleet
	// Owner gives the team of a resource, by its address.
	Owner   func(cluster, address string) string
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// cursor is what a hook has stored.
type cursor struct {
	// Position is that of the last event that needs no more messages.
	Position uint64 `json:"position"`
	// Sent has the keys of the latest messages, oldest first.
	Sent []string `json:"sent,omitempty"`
}

// Follower serves one hook.
type Follower struct {
	Config
	hook     Hook
	name     string
	cursors  *store.Table[cursor]
	cursor   cursor
	attempts *prometheus.CounterVec
}

// New returns a follower for each hook. One that is new starts at the end of the trail.
func New(ctx context.Context, config Config) (followers []*Follower, _ error) {
	attempts := promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{Name: "notifications_total", Help: "Tries to send a notification."}, []string{"outcome"})
	for _, outcome := range []string{"sent", "failed", "dropped"} {
		attempts.WithLabelValues(outcome)
	}
	cursors, err := store.Load[cursor](config.Store, "notify")
	if err != nil {
		return nil, err
	}
	alike := map[string]int{}
	for _, hook := range config.Hooks {
		file := filepath.Base(hook.URLFile)
		alike[file]++
		f := &Follower{Config: config, hook: hook, name: fmt.Sprint(file, "-", alike[file]), cursors: cursors, attempts: attempts}
		var known bool
		if f.cursor, known = cursors.Get(f.name); !known || f.cursor.Position > config.Trail.End() {
			f.cursor.Position = config.Trail.End()
			f.save(ctx)
		}
		followers = append(followers, f)
	}
	return followers, nil
}

// Run sends messages until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	for wait := quiet / 2; daemon.Sleep(ctx, wait); {
		wait = quiet / 2
		if f.Fleet() == nil || f.Trail.End() == f.cursor.Position {
			continue
		}
		if err := f.serve(ctx); err != nil && ctx.Err() == nil {
			f.Log.Error("cannot make notifications", "hook", f.name, "error", err)
			wait = longestBatch
		}
	}
}

func (f *Follower) serve(ctx context.Context) error {
	messages, end, err := f.gather(ctx)
	if err != nil {
		return err
	}
	for _, m := range messages {
		m.finish()
		if f.deliver(ctx, m); ctx.Err() != nil {
			return ctx.Err()
		}
		sent := slices.Concat(f.cursor.Sent, m.keys)
		f.cursor.Sent = sent[max(0, len(sent)-remembered):]
		f.save(ctx)
	}
	f.cursor.Position = end
	if saved, _ := f.cursors.Get(f.name); len(messages) > 0 || end-saved.Position >= saveEvery {
		f.save(ctx)
	}
	return nil
}

// save only logs a failure. At worst, a message is sent twice after a restart.
func (f *Follower) save(ctx context.Context) {
	if err := f.cursors.Put(ctx, f.name, f.cursor); err != nil && ctx.Err() == nil {
		f.Log.Warn("cannot store how far notifications have come", "hook", f.name, "error", err)
	}
}

// gather reads on until the trail is quiet, so that a commit's clusters share one message.
func (f *Follower) gather(ctx context.Context) (messages []*message, end uint64, err error) {
	listed := f.Fleet()
	target, err := pillar.ParseTarget(cmp.Or(f.hook.Clusters, "*"), listed.Options().Nodegroups)
	if err != nil {
		return nil, 0, fmt.Errorf("clusters: %w", err)
	}
	b := batch{follower: f, fleet: listed, matches: target.Match, sent: map[string]bool{}, byGroup: map[[2]string]*message{}}
	for _, key := range f.cursor.Sent {
		b.sent[key] = true
	}
	end = f.cursor.Position
	for deadline := time.Now().Add(longestBatch); ; {
		after, before := end, b.notices
		end = f.Trail.End()
		if err := f.Trail.Each(ctx, after, end, b.add); err != nil {
			return nil, 0, err
		}
		if b.notices == before || time.Now().After(deadline) || !daemon.Sleep(ctx, quiet) {
			return b.messages, end, ctx.Err()
		}
	}
}

// batch merges the notices that a hook wants, and has not sent yet.
type batch struct {
	follower *Follower
	fleet    *fleet.Fleet
	matches  func(pillar.Cluster) bool
	sent     map[string]bool

	byGroup  map[[2]string]*message
	messages []*message
	notices  int
}

func (b *batch) add(_ uint64, event audit.Event) error {
	hook := b.follower.hook
	for _, n := range noticesOf(event) {
		cluster, _ := b.fleet.Cluster(n.cluster) // One that has left fleet.yaml can still be matched by its name.
		if cluster.Name = n.cluster; !slices.Contains(hook.On, n.kind) || n.cluster != "" && !b.matches(cluster.Cluster) {
			continue
		}
		if n.resource != "" {
			n.team = b.follower.Owner(n.cluster, n.resource)
		}
		scope := cluster.Env
		if n.perCluster {
			scope = n.cluster
		}
		key, group := keyOf(string(n.kind), n.group, n.team, scope), [2]string{string(n.kind), n.group}
		if b.sent[key] || len(hook.Teams) > 0 && !n.anyTeam && !slices.Contains(hook.Teams, n.team) {
			continue
		}
		if b.byGroup[group] == nil {
			b.byGroup[group] = &message{}
			b.messages = append(b.messages, b.byGroup[group])
		}
		b.byGroup[group].add(n, key)
		b.notices++
	}
	return nil
}

// deliver retries every failure, also a refusal: the address can be corrected meanwhile.
func (f *Follower) deliver(ctx context.Context, m *message) {
	waits := backoff.NewExponentialBackOff()
	waits.MaxInterval = 5 * time.Minute
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = post(ctx, f.Client, f.hook, m); err != nil && ctx.Err() == nil {
			f.attempts.WithLabelValues("failed").Inc()
			f.Log.Warn("a notification was not taken", "hook", f.name, "error", err)
		}
		return none, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(max(time.Second, time.Until(m.time.Add(giveUpAfter)))))
	if err == nil {
		f.attempts.WithLabelValues("sent").Inc()
	} else if ctx.Err() == nil {
		f.attempts.WithLabelValues("dropped").Inc()
		f.Log.Error("a notification is dropped, because it was not taken for a day", "hook", f.name, "title", m.Title)
	}
}
