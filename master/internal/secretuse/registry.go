// Package secretuse remembers which users have had which secrets. With that the master can
// tell the owner of a secret from whoever copies it. It holds no secret, only their IDs.
package secretuse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pgpillar/pgpillar/pillar/secrets"
)

// pageSize keeps a page within the store's limit, also if every name is long and needs escaping.
const pageSize = 2000

// Use is one secret of one user.
type Use struct {
	ID   secrets.ID `json:"id"`
	User string     `json:"user"`
}

// Holder is a user of some cluster of an env.
type Holder struct{ Env, User string }

// Page is the stored form of some of a cluster's uses.
type Page struct {
	Cluster string `json:"cluster"`
	Number  int    `json:"number"`
	// Waiting is for uses that a commit asks for and no release has had.
	Waiting bool   `json:"waiting,omitempty"`
	Env     string `json:"env"`
	Uses    []Use  `json:"uses"`
}

func (p Page) key() string { return fmt.Sprintf("%t-%d-%s", p.Waiting, p.Number, p.Cluster) }

// Table is where the pages are kept.
type Table interface {
	All() []Page
	Get(name string) (Page, bool)
	Put(ctx context.Context, name string, page Page) error
	Delete(ctx context.Context, name string) error
}

// Registry is safe for concurrent use, but one cluster is not written twice at once. A nil one knows of nothing.
type Registry struct {
	table Table

	mu sync.RWMutex
	// released and waiting count the pages that name each holder of a secret.
	released map[secrets.ID]map[Holder]int
	waiting  map[secrets.ID]map[string]int
}

// Open reads the table.
func Open(table Table) *Registry {
	r := &Registry{table: table, released: map[secrets.ID]map[Holder]int{}, waiting: map[secrets.ID]map[string]int{}}
	for _, page := range table.All() {
		r.replace(Page{}, page)
	}
	return r
}

// Had gives the users of each secret that a cluster's releases have had, and the env of the last.
func (r *Registry) Had(cluster string) (env string, users map[secrets.ID][]string) {
	users = map[secrets.ID][]string{}
	if r == nil {
		return "", users
	}
	for _, page := range r.pages(Page{Cluster: cluster}) {
		env = cmp.Or(env, page.Env)
		for _, use := range page.Uses {
			users[use.ID] = append(users[use.ID], use.User)
		}
	}
	return env, users
}

// Holders lists whom any release has given the secret.
func (r *Registry) Holders(id secrets.ID) []Holder {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.released[id]))
}

// Waiting lists the clusters that were the first to ask for the secret, each with its users.
func (r *Registry) Waiting(id secrets.ID) map[string][]string {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	clusters := slices.Collect(maps.Keys(r.waiting[id]))
	r.mu.RUnlock()
	users := map[string][]string{}
	for _, cluster := range clusters {
		for _, page := range r.pages(Page{Cluster: cluster, Waiting: true}) {
			for _, use := range page.Uses {
				if use.ID == id {
					users[cluster] = append(users[cluster], use.User)
				}
			}
		}
	}
	return users
}

// Record adds the uses of a release. None is ever forgotten: a secret that has left the pillar may still work, or come back with a revert.
func (r *Registry) Record(ctx context.Context, cluster, env string, uses []Use) error {
	var all []Use
	known := map[Use]bool{}
	for _, page := range append(r.pages(Page{Cluster: cluster}), Page{Uses: uses}) {
		for _, use := range page.Uses {
			if !known[use] {
				known[use], all = true, append(all, use)
			}
		}
	}
	return r.write(ctx, Page{Cluster: cluster, Env: env}, all)
}

// Reserve says which secrets a cluster is the first to ask for, while its change waits. It replaces the last such list.
func (r *Registry) Reserve(ctx context.Context, cluster string, uses []Use) error {
	return r.write(ctx, Page{Cluster: cluster, Waiting: true}, uses)
}

func (r *Registry) pages(first Page) (pages []Page) {
	for ; ; first.Number++ {
		page, found := r.table.Get(first.key())
		if !found {
			return pages
		}
		pages = append(pages, page)
	}
}

// write stores the pages that differ, and deletes those that are left over.
func (r *Registry) write(ctx context.Context, next Page, uses []Use) error {
	stored := r.pages(next)
	for next.Uses = range slices.Chunk(uses, pageSize) {
		old, _ := r.table.Get(next.key())
		if old.Env != next.Env || !slices.Equal(old.Uses, next.Uses) {
			if err := r.table.Put(ctx, next.key(), next); err != nil {
				return err
			}
			r.replace(old, next)
		}
		next.Number++
	}
	for _, old := range slices.Backward(stored[min(next.Number, len(stored)):]) {
		if err := r.table.Delete(ctx, old.key()); err != nil {
			return err
		}
		r.replace(old, Page{})
	}
	return nil
}

func (r *Registry) replace(old, next Page) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index(next, 1)
	r.index(old, -1)
}

func (r *Registry) index(page Page, by int) {
	for _, use := range page.Uses {
		if page.Waiting {
			count(r.waiting, use.ID, page.Cluster, by)
		} else {
			count(r.released, use.ID, Holder{page.Env, use.User}, by)
		}
	}
}

func count[Key comparable](all map[secrets.ID]map[Key]int, id secrets.ID, key Key, by int) {
	if all[id] == nil {
		all[id] = map[Key]int{}
	}
	if all[id][key] += by; all[id][key] == 0 {
		delete(all[id], key)
	}
	if len(all[id]) == 0 {
		delete(all, id)
	}
}
