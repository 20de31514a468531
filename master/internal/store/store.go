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
	// Broken ends, with the cause, when nothing more can be written.
	Broken context.Context
	// Repaired names the records that had been lost, and that Open took from the copy.
	Repaired []string

	streams streams
	write   func(...journal.Entry) error
	disk    journal.Disk
	// unread holds the values of the tables that have not been loaded, by table and name.
	unread map[string]map[string][]byte

	master *Table[Master]
	// Enrolments are kept by identity, and Releases by cluster.
	Enrolments *Table[Enrolment]
	Releases   *Table[Release]
	// EnrolledByCluster has operators and SIEMs under "".
	EnrolledByCluster *Groups[Enrolment]
	// Consents are kept by cluster, with "" for the rules, and Vouches by commit.
	Consents *Table[Consent]
	Vouches  *Table[Vouch]
	Restored *Table[RestoreMark]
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
// seen is a position that the store is known to have reached.
func Open(ctx context.Context, js jetstream.JetStream, disk journal.Disk, replicas int, seen uint64) (*Store, error) {
	streams, err := openStreams(ctx, js, disk, replicas)
	if err != nil {
		return nil, err
	}
	entries, lost, err := streams.load(ctx, seen)
	if err != nil {
		return nil, err
	}
	s := &Store{Broken: streams.broken(), streams: streams, write: streams.write, disk: disk, unread: map[string]map[string][]byte{}}
	for _, entry := range entries {
		s.gather(entry)
	}
	for _, entry := range lost {
		s.Repaired = append(s.Repaired, strings.TrimPrefix(entry.Subject, subjects))
	}
	return s, s.beginEpoch(ctx)
}

// InMemory returns an empty store that writes nothing to disk, for tests of its users.
func InMemory(ctx context.Context) (*Store, error) {
	s := &Store{write: func(...journal.Entry) error { return nil }, disk: journal.NoDisk{}}
	return s, s.beginEpoch(ctx)
}

func (s *Store) beginEpoch(ctx context.Context) (err error) {
	if s.master, err = Load[Master](s, "master"); err != nil {
		return err
	}
	master := s.Master()
	if master.Format > format {
		return fmt.Errorf("the master's store has format %d, and this version reads up to %d; upgrade pgpillar", master.Format, format)
	}
	if err := errors.Join(load(s, enrolmentTable, &s.Enrolments), load(s, "release", &s.Releases), load(s, "consent", &s.Consents), load(s, "vouch", &s.Vouches), load(s, restoreTable, &s.Restored)); err != nil {
		return err
	}
	s.EnrolledByCluster = s.Enrolments.GroupBy(func(e Enrolment) string { return e.Identity.Cluster })
	master.Format, master.Epoch = format, max(master.Epoch+1, time.Now().UnixMilli())
	return s.master.put(ctx, "", master)
}

func (s *Store) gather(entry journal.Entry) {
	table, name, _ := strings.Cut(strings.TrimPrefix(entry.Subject, subjects), ".")
	if entry.Header.Get(operationHeader) == "" {
		if s.unread[table] == nil {
			s.unread[table] = map[string][]byte{}
		}
		s.unread[table][name] = entry.Data
	}
}

// End is the position of the last record on disk.
func (s *Store) End() uint64 { return s.streams.store.End() }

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
