package broker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pgpillar/pgpillar/master/internal/broker"
	"github.com/pgpillar/pgpillar/master/internal/disk"
	"github.com/pgpillar/pgpillar/master/internal/journal"
	"github.com/pgpillar/pgpillar/master/internal/pki"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outrun is a disk that another process can fill right after it was found to have room.
type outrun struct {
	journal.Disk
	next atomic.Pointer[func()]
}

func (o *outrun) Room() error {
	err := o.Disk.Room()
	if fill := o.next.Swap(nil); fill != nil {
		(*fill)()
	}
	return err
}

// bed is an embedded broker on a small disk, and one journal.
type bed struct {
	t       *testing.T
	small   *testbed.Disk
	config  broker.Config
	broker  *broker.Broker
	disk    *outrun
	journal *journal.Journal
	stop    func()
	written int
}

func newBed(t *testing.T) *bed {
	keys := filepath.Join(t.TempDir(), "keys")
	check(t, pki.Create(keys))
	b := &bed{t: t, small: testbed.MountDisk(t, 128<<20), stop: func() {}}
	b.config = broker.Config{Listen: "127.0.0.1:0", StoreDir: b.small.Dir, Keys: must(pki.Load(keys)), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	b.restart()
	t.Cleanup(func() { b.stop() })
	return b
}

func (b *bed) restart() {
	b.stop()
	ctx, cancel := context.WithCancel(b.t.Context())
	b.broker = must(broker.Start(ctx, b.config))
	b.stop = func() {
		cancel()
		b.broker.Close()
	}
	b.disk = &outrun{Disk: b.broker.Disks}
	b.journal = must(journal.Open(ctx, b.broker.Store, b.disk, jetstream.StreamConfig{Name: "J", Subjects: []string{"j.>"}}))
	check(b.t, b.broker.Disks.Allocate())
}

func content(position uint64) []byte { return bytes.Repeat(fmt.Appendf(nil, "%08d", position), 1024) }

func (b *bed) write(count int) error {
	entries := make([]journal.Entry, count)
	err := b.journal.Append(entries, func(entry *journal.Entry) { entry.Subject, entry.Data = "j.a", content(entry.Position) })()
	if err == nil {
		b.written += count
	}
	return err
}

func (b *bed) holdsAll(reader journal.Reader) error {
	var seen uint64
	err := reader.Scan(b.t.Context(), ">", 0, b.journal.End(), func(entry journal.Entry) error {
		if seen++; entry.Position != seen || !bytes.Equal(entry.Data, content(seen)) {
			return fmt.Errorf("entry %d is at position %d, and begins with %.8s", seen, entry.Position, entry.Data)
		}
		return nil
	})
	if err == nil && seen != uint64(b.written) {
		err = fmt.Errorf("%d of %d entries are there", seen, b.written)
	}
	return err
}

// recover makes room, and waits until the stream itself has every entry.
func (b *bed) recover() {
	b.t.Helper()
	b.small.Free()
	check(b.t, b.broker.Disks.Maintain(b.t.Context()))
	check(b.t, b.write(1))
	testbed.Eventually(b.t, func() error {
		return b.holdsAll(must(journal.Read(b.t.Context(), b.broker.Store, journal.NoDisk{}, "J")))
	})
}

func TestAWriteThatMeetsAFullDiskIsKept(t *testing.T) {
	for name, c := range map[string]struct {
		entries int
		free    int64
		restart bool
	}{
		"one entry":                          {1, 0, false},
		"a batch that cannot be staged":      {10, 0, false},
		"a batch that is stored in part":     {10, 130 << 10, false},
		"a part of a batch, and the restart": {10, 130 << 10, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			check(t, b.write(3))
			b.disk.next.Store(new(func() { b.small.Leave(c.free) }))
			check(t, errors.Join(b.write(c.entries), b.write(2)))
			if c.restart {
				b.small.Fill()
				b.restart()
				check(t, b.write(1))
			}
			check(t, b.holdsAll(b.journal.Reader))
			b.recover()
			b.restart()
			check(t, b.holdsAll(b.journal.Reader))
		})
	}
}

func TestAReserveThatIsUsedUpRefusesEarlyAndIsRenewed(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	b.small.Fill()
	for b.broker.Disks.UrgentRoom() == nil {
		check(t, b.write(100))
	}
	if err := b.broker.Disks.UrgentRoom(); !errors.Is(err, disk.ErrFull) {
		t.Errorf("the refusal is %v", err)
	}
	b.restart()
	check(t, b.write(1))
	b.recover()
	b.small.Fill()
	check(t, errors.Join(b.broker.Disks.UrgentRoom(), b.write(100)))
}
