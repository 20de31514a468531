package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/master/internal/journal"
)

const (
	// CopyStream has each record a second time. JetStream drops a damaged message, and all
	// after it in its file, and then serves the record before it as if that were the latest.
	CopyStream   = "pgpillar-copy"
	copySubjects = "pgpillar.copy."
	// positionHeader is where a copy's original lies in the store.
	positionHeader = "Pgpillar-Position"
)

// streams is the store's stream and its copy. A record is written to the copy
// second, so the store lacks one that the copy has only if it has lost it.
type streams struct{ store, copy *journal.Journal }

func openStreams(ctx context.Context, js jetstream.JetStream, disk journal.Disk, replicas int) (s streams, err error) {
	config := StreamConfig(replicas)
	if s.store, err = journal.Open(ctx, js, disk, config); err != nil {
		return s, err
	}
	config.Name, config.Subjects = CopyStream, []string{copySubjects + ">"}
	s.copy, err = journal.Open(ctx, js, disk, config)
	return s, err
}

// broken ends when either stream can no longer be written.
func (s streams) broken() context.Context {
	broken, breakFor := context.WithCancelCause(s.store.Broken)
	context.AfterFunc(s.copy.Broken, func() { breakFor(context.Cause(s.copy.Broken)) })
	return broken
}

// write returns once the entries are in both streams.
func (s streams) write(entries ...journal.Entry) error {
	var placed []journal.Entry
	if err := s.store.Append(entries, func(entry *journal.Entry) { placed = append(placed, *entry) })(); err != nil {
		return err
	}
	return s.writeCopies(placed)
}

func (s streams) writeCopies(originals []journal.Entry) error {
	copies := make([]journal.Entry, len(originals))
	for i, original := range originals {
		header := nats.Header{positionHeader: {strconv.FormatUint(original.Position, 10)}}
		maps.Copy(header, original.Header)
		copies[i] = journal.Entry{Subject: copySubjects + strings.TrimPrefix(original.Subject, subjects), Header: header, Data: original.Data}
	}
	return s.copy.Append(copies, nil)()
}

// Original is the store's entry that an entry of the copy stands for. It has no position if there is none.
func Original(copied journal.Entry) journal.Entry {
	position, _ := strconv.ParseUint(copied.Header.Get(positionHeader), 10, 64)
	header := maps.Clone(copied.Header)
	delete(header, positionHeader)
	return journal.Entry{Position: position, Subject: subjects + strings.TrimPrefix(copied.Subject, copySubjects), Header: header, Data: copied.Data}
}

// latest is the last entry of each subject, at its position in the store.
type latest map[string]journal.Entry

func (l latest) add(entry journal.Entry) error {
	if entry.Position > l[entry.Subject].Position {
		l[entry.Subject] = entry
	}
	return nil
}

func (l latest) end() (end uint64) {
	for _, entry := range l {
		end = max(end, entry.Position)
	}
	return end
}

// beyond lists the entries that other lacks, or has an earlier version of, in their order.
func (l latest) beyond(other latest) (entries []journal.Entry) {
	for subject, entry := range l {
		if entry.Position > other[subject].Position {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b journal.Entry) int { return cmp.Compare(a.Position, b.Position) })
	return entries
}

// ErrBehind means that records are gone from the store and from its copy.
var ErrBehind = errors.New("the master's store has lost its last records")

// repair is what makes the two streams agree.
type repair struct {
	// lost is what the store lacks, and uncopied what the copy lacks.
	lost, uncopied []journal.Entry
}

// planRepair is ErrBehind unless either stream goes as far as the store is known to have reached.
func planRepair(stored, copied latest, reached uint64) (repair, error) {
	if end := max(stored.end(), copied.end()); end < reached {
		return repair{}, fmt.Errorf("%w: it had reached position %d, and it and its copy end at %d. A deleted key could work again, so the master does not start. "+
			"Check the disk, and restore the latest backup into an empty folder. To keep what is left instead, run `pgpillar master backup` now and restore that. "+
			"Either way, then repeat the recent `key delete`, `access lock` and `access revoke`, which `pgpillar audit list` or the SIEM shows", ErrBehind, reached, end)
	}
	return repair{lost: copied.beyond(stored), uncopied: stored.beyond(copied)}, nil
}

// load reads both streams, and makes each whole from the other. It gives all entries, and those of them that the store had lost.
func (s streams) load(ctx context.Context, seen uint64) (all latest, lost []journal.Entry, err error) {
	stored, copied := latest{}, latest{}
	err = errors.Join(s.store.Scan(ctx, ">", 0, s.store.End(), stored.add),
		s.copy.Scan(ctx, ">", 0, s.copy.End(), func(entry journal.Entry) error { return copied.add(Original(entry)) }))
	if err != nil {
		return nil, nil, fmt.Errorf("reading the master's store: %w", err)
	}
	// JetStream may remember the position of a message that it has dropped.
	r, err := planRepair(stored, copied, max(seen, s.store.End()))
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(s.skipTo(copied.end()), s.writeCopies(r.uncopied)); err != nil {
		return nil, nil, err
	}
	for _, entry := range r.lost {
		stored[entry.Subject] = entry
	}
	return stored, r.lost, s.write(r.lost...)
}

// skipTo keeps a position from being used twice, since positions say which of two versions is the later.
func (s streams) skipTo(position uint64) error {
	for s.store.End() < position {
		gaps := slices.Repeat([]journal.Entry{s.store.GapEntry()}, int(min(position-s.store.End(), 10_000)))
		if err := s.store.Append(gaps, nil)(); err != nil {
			return err
		}
	}
	return nil
}
