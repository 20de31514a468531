package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/pkg/reserve"
)

// Gap is the last part of the subject of empty entries, which stand for positions that were lost.
const Gap = "gap"

var errNoRoom = errors.New("the stream has no room")

// Disk is where the streams lie.
type Disk interface {
	// Room is nil if JetStream can be written, and otherwise names the disk.
	Room() error
	// UrgentRoom is nil if what takes access away can still be stored.
	UrgentRoom() error
	// Reserve gives a stream's reserve with its records, or nil.
	Reserve(stream string) (*reserve.File, [][]byte, error)
}

// NoDisk leaves it to JetStream to refuse a write.
type NoDisk struct{}

// Room is always nil.
func (NoDisk) Room() error { return nil }

// UrgentRoom is always nil.
func (NoDisk) UrgentRoom() error { return nil }

// Reserve gives none.
func (NoDisk) Reserve(string) (*reserve.File, [][]byte, error) { return nil, nil, nil }

// overflow is the journal's last entries, which are in the reserve and may not be in the stream yet.
type overflow struct {
	file *reserve.File

	mu   sync.Mutex
	held []Entry
}

// openOverflow gives nil if the disk has no reserves.
func openOverflow(disk Disk, stream string) (*overflow, error) {
	file, records, err := disk.Reserve(stream)
	if file == nil {
		return nil, err
	}
	o := &overflow{file: file, held: make([]Entry, len(records))}
	for i, record := range records {
		head, data, _ := bytes.Cut(record, []byte("\n"))
		if err := json.Unmarshal(head, &o.held[i]); err != nil {
			return nil, fmt.Errorf("reading the reserve of the stream %s: %w", stream, err)
		}
		o.held[i].Data = data
	}
	return o, nil
}

// entries is safe on nil.
func (o *overflow) entries() []Entry {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.held
}

func lastOf(entries []Entry) uint64 {
	if len(entries) == 0 {
		return 0
	}
	return entries[len(entries)-1].Position
}

// idleTime is how long the writer may rest before it looks for room again.
func (o *overflow) idleTime() time.Duration {
	if len(o.entries()) > 0 {
		return 200 * time.Millisecond
	}
	return time.Hour
}

// add stores each entry as a line of JSON and then its data, which JSON would make a third larger.
func (o *overflow) add(batch []pending) error {
	records, entries := make([][]byte, len(batch)), make([]Entry, len(batch))
	for i, p := range batch {
		head, err := json.Marshal(Entry{Position: p.Position, Subject: p.Subject, Header: p.Header})
		if err != nil {
			return err
		}
		records[i], entries[i] = slices.Concat(head, []byte("\n"), p.Data), p.Entry
	}
	if err := o.file.Append(records...); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = append(o.held, entries...)
	return nil
}

func (o *overflow) clear() error {
	if err := o.file.Replace(); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held = nil
	return nil
}

func (j *Journal) mustOverflow() bool { return j.overflow != nil && j.disk.Room() != nil }

// store puts a batch into the stream, or into the reserve if the disk is full or earlier entries wait there.
func (j *Journal) store(ctx context.Context, batch []pending) error {
	err := errNoRoom
	if len(j.overflow.entries()) == 0 {
		err = j.commit(ctx, batch)
	}
	if errors.Is(err, errNoRoom) {
		err = j.overflow.add(batch)
	}
	if err != nil {
		return errors.Join(err, j.disk.Room())
	}
	return nil
}

// drain moves the reserve's entries to the stream, if that has room.
func (j *Journal) drain(ctx context.Context) error {
	held := j.overflow.entries()
	if len(held) == 0 || j.mustOverflow() {
		return nil
	}
	ask, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := j.js.Stream(ask, j.stream.CachedInfo().Config.Name)
	if err != nil {
		return nil // The broker may be restarting, and the entries are safe where they are.
	}
	for rest := lacking(held, stream.CachedInfo().State.LastSeq, j.GapEntry()); len(rest) > 0; {
		n := batchLength(rest)
		if err := j.commit(ctx, rest[:n]); errors.Is(err, errNoRoom) {
			return nil
		} else if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return j.overflow.clear()
}

// GapEntry takes up a position.
func (j *Journal) GapEntry() Entry {
	return Entry{Subject: strings.TrimSuffix(j.stream.CachedInfo().Config.Subjects[0], ">") + Gap}
}

// lacking is what a stream that ends at end needs, for each of held to be at its position.
func lacking(held []Entry, end uint64, gap Entry) (rest []pending) {
	for _, entry := range held {
		for gap.Position = end + 1; gap.Position < entry.Position; gap.Position++ {
			rest = append(rest, pending{Entry: gap})
		}
		if entry.Position > end {
			rest, end = append(rest, pending{Entry: entry}), entry.Position
		}
	}
	return rest
}
