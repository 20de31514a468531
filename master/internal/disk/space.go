package disk

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// headroom is what JetStream may need at once for a batch, for compacting a block, and for taking over the reserves.
const headroom = 64 << 20

// leastFiles is the same in files.
const leastFiles = 64

// ErrFull stops all writes but those that take access away.
var ErrFull = errors.New("disk is full")

// Space is how much of one disk is used.
type Space struct {
	// Owner and Place name the disk, as in "the master" and its folder.
	Owner, Place string
	Used, Free   uint64
	// NoFiles says that the disk has run out of inodes.
	NoFiles bool
}

// Measure looks at the master's disk that has dir.
func Measure(dir string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	block := uint64(stat.Bsize)
	space := Space{Owner: "the master", Place: dir, Used: (stat.Blocks - stat.Bfree) * block, Free: stat.Bavail * block}
	space.NoFiles = stat.Files > 0 && stat.Ffree < leastFiles
	if stat.Blocks == 0 { // The file system has no size, or does not tell.
		space.Free = 1 << 60
	}
	return space, nil
}

// Ratio goes from 0 to 1, where the disk counts as full.
func (s Space) Ratio() float64 {
	if s.Room() != nil {
		return 1
	}
	return float64(s.Used) / float64(max(s.Used+s.Free-headroom, 1))
}

// Room is ErrFull unless the disk has its headroom.
func (s Space) Room() error {
	switch {
	case s.NoFiles:
		return full(s.Owner, s.Place+" has run out of inodes")
	case s.Free < headroom:
		return full(s.Owner, fmt.Sprintf("%s has less than %d MiB free", s.Place, headroom>>20))
	}
	return nil
}

func (s Space) String() string {
	return fmt.Sprintf("%s's disk is %.0f%% full: %s has %d MiB free", s.Owner, 100*s.Ratio(), s.Place, s.Free>>20)
}

// full's message has no number that changes, so that a refusal that repeats is logged once.
func full(owner, why string) error {
	return fmt.Errorf("%s's %w: %s; make room there. Until then, only `access lock`, `access revoke` and `key delete` can change anything", owner, ErrFull, why)
}

// ClusterRoom is ErrFull if full disks could leave a stream without a majority. Of the
// cluster's servers, those that answered have their spaces here. One may always be lost.
func ClusterRoom(spaces []Space, servers int) error {
	var errs []error
	for _, space := range spaces {
		if err := space.Room(); err != nil {
			errs = append(errs, err)
		}
	}
	if withRoom := len(spaces) - len(errs); len(errs) == 0 || withRoom >= servers-1 {
		return nil
	}
	return errs[0]
}

// RanOut tells whether a message reports a write that a full disk, or a quota, has refused.
func RanOut(message string) bool {
	return strings.Contains(message, syscall.ENOSPC.Error()) || strings.Contains(message, syscall.EDQUOT.Error())
}
