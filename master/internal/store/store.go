// Package store is what the master remembers across restarts, in a JetStream
// bucket. It holds no secret and no desired state: both come from git again.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
	"github.com/pgpillar/pgpillar/states"
)

const (
	bucket = "pgpillar"
	format = 1
)

// Master is the record of the master itself.
type Master struct {
	Format int   `json:"format"`
	Epoch  int64 `json:"epoch"`
	// Head is the last commit that was accepted as the branch's head.
	Head string `json:"head,omitempty"`
	// Rules is the latest commit that has the accepted rules, and RulesDigest their digest.
	Rules       string `json:"rules,omitempty"`
	RulesDigest string `json:"rules_digest,omitempty"`
}

// Enrolment is the one certificate that may connect as an identity.
type Enrolment struct {
	Identity    mtls.Identity `json:"identity"`
	Fingerprint string        `json:"fingerprint"`
	// SealKey is an agent's X25519 key, and Role an operator's.
	SealKey []byte    `json:"seal_key,omitempty"`
	Role    wire.Role `json:"role,omitempty"`
}

// Release describes a cluster's release in force.
type Release struct {
	Generation wire.Generation `json:"generation"`
	// Digest is a keyed hash of the content, to tell whether another differs.
	Digest  string        `json:"digest"`
	Commit  string        `json:"commit"`
	Author  string        `json:"author"`
	Actor   string        `json:"actor"`
	Trigger audit.Trigger `json:"trigger"`
	// LastGood is the commit to make the release from again. It is later than
	// Commit if, say, the same secrets have since been encrypted to a new key.
	LastGood string `json:"last_good"`
	// Listed says that the commit had a fleet.yaml.
	Listed bool `json:"listed"`
	// Generated says, by user, where in Vault a generated password is kept.
	Generated map[string]string `json:"generated,omitempty"`

	// State is a keyed hash of the desired state with its secrets as references, which is what people approve.
	State   string          `json:"state,omitempty"`
	Destroy []states.Object `json:"destroy,omitempty"`
}

// Consent is what people have agreed to, for a cluster or for the rules.
type Consent struct {
	// State is what was agreed to. When it changes, all goes but the overrides that a release has used.
	State     string     `json:"state,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	Overrides []Override `json:"overrides,omitempty"`
	// Excepted is a keyed hash of the exceptions whose use was last recorded.
	Excepted string `json:"excepted,omitempty"`
}

// Approval counts while its certificate is enrolled. Its signature is in the audit trail.
type Approval struct {
	Operator    string `json:"operator"`
	Fingerprint string `json:"fingerprint"`
	Content     string `json:"content"`
}

// Override lifts one finding, for as long as each release has it.
type Override struct {
	// Finding is a keyed hash of the finding and of what it is about.
	Finding string `json:"finding"`
	wire.Waiver
	Released bool `json:"released,omitempty"`
}

// Vouch names the authors of a commit on the word of platform approvers. It is only ever added to.
type Vouch struct {
	Commit  string   `json:"commit"`
	Authors []string `json:"authors"`
	By      []string `json:"by"`
}

// Store is the open bucket.
type Store struct {
	master *Table[Master]
	// Enrolments are kept by identity, and Releases by cluster.
	Enrolments *Table[Enrolment]
	Releases   *Table[Release]
	// Consents are kept by cluster, with "" for the rules, and Vouches by commit.
	Consents *Table[Consent]
	Vouches  *Table[Vouch]
}

// Open loads the store and begins a new epoch. Every start does, so that a
// master that was restored from a copy still outranks what its agents hold.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	kv, err := js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, Storage: jetstream.FileStorage})
	if err != nil {
		return nil, fmt.Errorf("opening the master's store: %w", err)
	}
	s := &Store{}
	if s.master, err = loadTable[Master](ctx, kv, "master"); err != nil {
		return nil, err
	}
	master := s.Master()
	if master.Format > format {
		return nil, fmt.Errorf("the master's store has format %d, and this version reads up to %d; upgrade pgpillar", master.Format, format)
	}
	if s.Enrolments, err = loadTable[Enrolment](ctx, kv, "enrolment"); err != nil {
		return nil, err
	}
	if s.Releases, err = loadTable[Release](ctx, kv, "release"); err != nil {
		return nil, err
	}
	if s.Consents, err = loadTable[Consent](ctx, kv, "consent"); err != nil {
		return nil, err
	}
	if s.Vouches, err = loadTable[Vouch](ctx, kv, "vouch"); err != nil {
		return nil, err
	}
	master.Format, master.Epoch = format, max(master.Epoch+1, time.Now().UnixMilli())
	return s, s.master.Put(ctx, "", master)
}

// Master returns the master's own record.
func (s *Store) Master() Master {
	master, _ := s.master.Get("")
	return master
}

// SetHead records the accepted head.
func (s *Store) SetHead(ctx context.Context, commit string) error {
	master := s.Master()
	master.Head = commit
	return s.master.Put(ctx, "", master)
}

// SetRules records the accepted rules.
func (s *Store) SetRules(ctx context.Context, commit, digest string) error {
	master := s.Master()
	master.Rules, master.RulesDigest = commit, digest
	return s.master.Put(ctx, "", master)
}

// Table is the records of one type, read from memory and written through.
type Table[Record any] struct {
	kv     jetstream.KeyValue
	prefix string

	mu      sync.RWMutex
	records map[string]Record
}

func loadTable[Record any](ctx context.Context, kv jetstream.KeyValue, name string) (*Table[Record], error) {
	t := &Table[Record]{kv: kv, prefix: name + ".", records: map[string]Record{}}
	watcher, err := kv.Watch(ctx, t.prefix+"*", jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("reading the master's store: %w", err)
	}
	defer watcher.Stop() //nolint:errcheck // Nothing is left to do about it.
	for entry := range watcher.Updates() {
		if entry == nil {
			return t, nil
		}
		var record Record
		if err := json.Unmarshal(entry.Value(), &record); err != nil {
			return nil, fmt.Errorf("reading %s from the master's store: %w", entry.Key(), err)
		}
		t.records[strings.TrimPrefix(entry.Key(), t.prefix)] = record
	}
	return nil, errors.New("reading the master's store was interrupted")
}

// Get returns the record of name.
func (t *Table[Record]) Get(name string) (Record, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	record, found := t.records[wire.Token(name)]
	return record, found
}

// All returns every record, in no order.
func (t *Table[Record]) All() []Record {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.records))
}

// Put returns once the record is on disk. Callers do not write one name at once.
func (t *Table[Record]) Put(ctx context.Context, name string, record Record) error {
	value, err := json.Marshal(record)
	if err == nil {
		_, err = t.kv.Put(ctx, t.prefix+wire.Token(name), value)
	}
	if err != nil {
		return fmt.Errorf("writing to the master's store: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.records[wire.Token(name)] = record
	return nil
}

// Delete forgets the record of name.
func (t *Table[Record]) Delete(ctx context.Context, name string) error {
	if err := t.kv.Delete(ctx, t.prefix+wire.Token(name)); err != nil {
		return fmt.Errorf("writing to the master's store: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.records, wire.Token(name))
	return nil
}
