// Package store is what the master remembers across restarts, in a JetStream
// bucket. It holds no secret and no desired state: both come from git again.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/master/internal/journal"
)

const (
	// Stream is laid out as the key-value bucket pgpillar, so that NATS's own tools can read it.
	Stream   = "KV_pgpillar"
	subjects = "$KV.pgpillar."
	format   = 1

	operationHeader, deleted = "KV-Operation", "DEL"
)

// Store is the open bucket.
type Store struct {
	*journal.Journal
	disk journal.Disk
	// unread holds the values of the tables that have not been loaded, by table and name.
	unread map[string]map[string][]byte

	master *Table[Master]
	// Enrolments are kept by identity, and Releases by cluster.
	Enrolments *Table[Enrolment]
	Releases   *Table[Release]
	// Consents are kept by cluster, with "" for the rules, and Vouches by commit.
	Consents *Table[Consent]
	Vouches  *Table[Vouch]
}

// StreamConfig describes the store's stream.
func StreamConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: Stream, Subjects: []string{subjects + ">"}, Replicas: replicas,
		MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, AllowRollup: true,
	}
}

// Open loads the store and begins a new epoch. So a master that takes over, or
// was restored from a copy, outranks the one before it and what agents hold.
func Open(ctx context.Context, js jetstream.JetStream, disk journal.Disk, replicas int) (*Store, error) {
	j, err := journal.Open(ctx, js, disk, StreamConfig(replicas))
	if err != nil {
		return nil, err
	}
	s := &Store{Journal: j, disk: disk, unread: map[string]map[string][]byte{}}
	if err := j.Scan(ctx, ">", 0, j.End(), s.gather); err != nil {
		return nil, fmt.Errorf("reading the master's store: %w", err)
	}
	if s.master, err = Load[Master](s, "master"); err != nil {
		return nil, err
	}
	master := s.Master()
	if master.Format > format {
		return nil, fmt.Errorf("the master's store has format %d, and this version reads up to %d; upgrade pgpillar", master.Format, format)
	}
	if err := errors.Join(load(s, "enrolment", &s.Enrolments), load(s, "release", &s.Releases), load(s, "consent", &s.Consents), load(s, "vouch", &s.Vouches)); err != nil {
		return nil, err
	}
	master.Format, master.Epoch = format, max(master.Epoch+1, time.Now().UnixMilli())
	return s, s.master.put(ctx, "", master)
}

func (s *Store) gather(entry journal.Entry) error {
	table, name, _ := strings.Cut(strings.TrimPrefix(entry.Subject, subjects), ".")
	if entry.Header.Get(operationHeader) == "" {
		if s.unread[table] == nil {
			s.unread[table] = map[string][]byte{}
		}
		s.unread[table][name] = entry.Data
	}
	return nil
}

func load[Record any](s *Store, name string, table **Table[Record]) (err error) {
	*table, err = Load[Record](s, name)
	return err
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
