// Package disk knows whether JetStream has room, and keeps the reserves that take
// its place when the embedded one has none.
//
// JetStream must be kept from a full disk. After one failed write, a stream
// refuses every other, and answers none, until the server is restarted.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/pgpillar/pgpillar/pkg/reserve"
)

const (
	reserveSize = 16 << 20
	// reserveFloor is kept for writes that are under way, and for restarts.
	reserveFloor = 2 << 20

	// spareFile is given up when the broker starts on a full disk, since that creates a few files.
	spareFile, spareSize = "spare", 4 << 20
	probeFile            = "probe"
)

// Local is the embedded broker's disk.
type Local struct {
	dir    string
	failed atomic.Bool

	mu       sync.Mutex
	reserves map[string]*reserve.File
	spare    *reserve.File
}

// Open prepares the store's folder for the broker's start.
func Open(dir string) (*Local, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d := &Local{dir: dir, reserves: map[string]*reserve.File{}}
	if d.Room() != nil {
		return d, os.RemoveAll(filepath.Join(dir, spareFile))
	}
	return d, nil
}

// Room is ErrFull unless JetStream can be written.
func (d *Local) Room() error {
	// If the disk cannot be measured, the write itself will say what is wrong.
	if space, err := Measure(d.dir); err == nil && space.Room() != nil {
		return space.Room()
	}
	if d.failed.Load() {
		return full("the master", "a write to "+d.dir+" found no space")
	}
	return nil
}

// UrgentRoom is ErrFull if even the reserves are used up.
func (d *Local) UrgentRoom() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.reserves {
		if file.Left() < reserveFloor && d.Room() != nil {
			return fmt.Errorf("the master's %w, and its reserve is used up; make room in %s", ErrFull, d.dir)
		}
	}
	return nil
}

// SetFailed says whether JetStream has met a full disk since the broker started.
func (d *Local) SetFailed(failed bool) { d.failed.Store(failed) }

// Recovered tells whether JetStream has failed, and a restart would now fix it. It tries the disk, since a quota does not show in the free space.
func (d *Local) Recovered() bool {
	if space, err := Measure(d.dir); !d.failed.Load() || err != nil || space.Room() != nil {
		return false
	}
	path := filepath.Join(d.dir, probeFile)
	defer os.Remove(path)
	probe, _, err := reserve.Open(path, headroom/2)
	return err == nil && probe.Allocate() == nil
}

// Reserve opens a stream's reserve, and gives its records.
func (d *Local) Reserve(stream string) (*reserve.File, [][]byte, error) {
	file, records, err := reserve.Open(d.reservePath(stream), reserveSize)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.reserves[stream] = file
	}
	return file, records, err
}

// DropReserve removes what an earlier stream of this name has left.
func (d *Local) DropReserve(stream string) error { return os.RemoveAll(d.reservePath(stream)) }

func (d *Local) reservePath(stream string) string { return filepath.Join(d.dir, stream+".reserve") }

// Allocate takes the space of the reserves and the spare file, if they lack it and the disk has room.
func (d *Local) Allocate() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if full := d.Room() != nil; full {
		return nil
	}
	if d.spare == nil {
		if d.spare, _, err = reserve.Open(filepath.Join(d.dir, spareFile), spareSize); err != nil {
			return err
		}
	}
	for _, file := range d.reserves {
		err = errors.Join(err, file.Allocate())
	}
	return errors.Join(err, d.spare.Allocate())
}
