package release

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

// A stored salt is used again only within these bounds, so that a node can
// neither weaken the verifiers that it gets nor keep the master busy.
const (
	minIterations = 4096
	maxIterations = 1_000_000
	minSaltSize   = 8
	maxSaltSize   = 64
	newSaltSize   = 16
)

var md5Hash = regexp.MustCompile(`^md5[0-9a-f]{32}$`)

// SecretsChanged tells whether c's secrets now have other values than in its release.
func (r *Releaser) SecretsChanged(ctx context.Context, c *Candidate, release wire.Release) (bool, error) {
	sameSalts := func(context.Context) (map[string]secret.Salt, error) {
		salts := map[string]secret.Salt{}
		for name, role := range release.Desired.Roles {
			if role.Password != nil {
				salts[name] = role.Password.Verifier.Salt()
			}
		}
		return salts, nil
	}
	desired, err := r.resolve(ctx, c, sameSalts, false)
	return err == nil && len(c.Passwords) > 0 && !maps.EqualFunc(desired.Roles, release.Desired.Roles, sameLogin), err
}

// sameLogin compares what secrets decide about a role.
func sameLogin(a, b states.Role) bool {
	if a.Turn != b.Turn || !a.Cutoff.Equal(b.Cutoff) {
		return false
	}
	if a.Password == nil || b.Password == nil {
		return a.Password == b.Password
	}
	return a.Password.Verifier.Equal(b.Password.Verifier)
}

// Generated gives, by user, where the generated passwords in c's release are kept. The default place is "".
func (c *Candidate) Generated(release wire.Release) map[string]string {
	paths := map[string]string{}
	for user, ref := range c.Passwords {
		password := release.Desired.Roles[user].Password
		if unresolved := password != nil && !password.None && password.Verifier.IsZero(); ref.Kind == pillar.SecretGenerate && !unresolved {
			paths[user] = ref.Path
		}
	}
	return paths
}

// resolve gives c's desired state with verifiers. They are computed on the
// server's own salts, so that a password that is already right is not
// rewritten: a new salt would break poolers that hold the old verifier.
func (r *Releaser) resolve(ctx context.Context, c *Candidate, storedSalts func(context.Context) (map[string]secret.Salt, error), generate bool) (states.Desired, error) {
	desired := c.Desired
	if len(c.Passwords) == 0 {
		r.progress.Delete(c.Cluster.Name)
		return desired, nil
	}
	salts, err := storedSalts(ctx)
	if err != nil {
		return desired, err
	}
	roles, passwords, err := r.passwords(ctx, c, generate)
	if err != nil {
		return desired, err
	}

	users := slices.Sorted(maps.Keys(passwords))
	computed, err := r.verifiersOf(c, users, passwords, salts)
	desired.Roles = roles
	for i, user := range users {
		role := desired.Roles[user]
		role.Password = &states.Password{Verifier: computed[i]}
		desired.Roles[user] = role
	}
	return desired, err
}

// verifiersOf computes on all cores those that the cluster did not need last time.
func (r *Releaser) verifiersOf(c *Candidate, users []string, passwords map[string]secret.Text, stored map[string]secret.Salt) ([]secret.Verifier, error) {
	known, keys := r.verifiers.of(c.Cluster.Name), make([]string, len(users))
	computed, faults := make([]secret.Verifier, len(users)), make([]error, len(users))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, user := range users {
		salt := r.saltFor(c.Cluster.Name, user, stored[user])
		keys[i] = string(r.mac("verifier %q %x %d", passwords[user].Reveal(), salt.Bytes, salt.Iterations))
		if computed[i] = known[keys[i]]; !computed[i].IsZero() {
			continue
		}
		group.Go(func() error {
			if computed[i], faults[i] = verifierOf(passwords[user], salt); faults[i] != nil {
				faults[i] = c.Passwords[cmp.Or(c.Desired.Roles[user].LoginOf, user)].Position.Errorf("user %q: %v", user, faults[i])
			}
			return nil
		})
	}
	_ = group.Wait() // Each fault is kept, in the users' order.
	used := make(verifiers, len(users))
	for i, key := range keys {
		used[key] = computed[i]
	}
	r.verifiers.set(c.Cluster.Name, used)
	return computed, errors.Join(faults...)
}

func verifierOf(password secret.Text, salt secret.Salt) (secret.Verifier, error) {
	switch {
	case secret.LooksLikeVerifier(password):
		return secret.ParseVerifier(password)
	case md5Hash.MatchString(password.Reveal()):
		return secret.Verifier{}, errors.New("the secret is an md5 hash; give the password itself or a SCRAM verifier")
	}
	return secret.NewVerifier(password, salt)
}

func (r *Releaser) saltFor(cluster, user string, stored secret.Salt) secret.Salt {
	if minIterations <= stored.Iterations && stored.Iterations <= maxIterations && minSaltSize <= len(stored.Bytes) && len(stored.Bytes) <= maxSaltSize {
		return stored
	}
	return secret.Salt{Iterations: minIterations, Bytes: r.mac("salt %q %q", cluster, user)[:newSaltSize]}
}

func (r *Releaser) mac(format string, args ...any) []byte {
	h := hmac.New(sha256.New, r.SaltKey)
	fmt.Fprintf(h, format, args...)
	return h.Sum(nil)
}

// verifiers are by a keyed hash of password and salt.
type verifiers map[string]secret.Verifier

// verifierCache keeps the verifiers that each cluster last needed, and so does not grow.
type verifierCache struct {
	mu        sync.Mutex
	byCluster map[string]verifiers
}

func (c *verifierCache) of(cluster string) verifiers {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byCluster[cluster]
}

func (c *verifierCache) set(cluster string, used verifiers) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byCluster == nil {
		c.byCluster = map[string]verifiers{}
	}
	c.byCluster[cluster] = used
}
