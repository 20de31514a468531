package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Disk is a small file system of the test's own.
type Disk struct {
	Dir string

	t       testing.TB
	stop    context.CancelFunc
	filling sync.WaitGroup
}

// MountDisk mounts a tmpfs of size bytes until the test ends. Without the right to mount, it skips the test.
func MountDisk(t testing.TB, size int) *Disk {
	t.Helper()
	d := &Disk{Dir: t.TempDir(), t: t, stop: func() {}}
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprint("size=", size), "tmpfs", d.Dir).CombinedOutput(); err != nil {
		t.Skipf("it needs the right to mount a tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() {
		d.Free()
		if out, err := exec.Command("umount", "--lazy", d.Dir).CombinedOutput(); err != nil {
			t.Errorf("unmounting %s: %v: %s", d.Dir, err, out)
		}
	})
	return d
}

func (d *Disk) filler() string { return filepath.Join(d.Dir, "filler") }

// Leave uses up all of the disk but so many bytes.
func (d *Disk) Leave(free int64) {
	d.t.Helper()
	file, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Fatal(err)
	}
	defer file.Close()
	if err := fill(file); err != nil {
		d.t.Fatal(err)
	}
	info, err := file.Stat()
	if err == nil {
		err = file.Truncate(info.Size() - free)
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

// Fill uses up the disk to the last byte, and goes on taking whatever becomes free, until Free.
func (d *Disk) Fill() {
	d.t.Helper()
	d.Leave(0)
	file, err := os.OpenFile(d.filler(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		d.t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	d.stop = stop
	d.filling.Go(func() {
		defer file.Close()
		for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
			if err := fill(file); err != nil {
				d.t.Error(err)
				return
			}
		}
	})
}

func fill(file *os.File) (err error) {
	for zeros := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(zeros)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return nil
	}
	return err
}

// Free gives back what Leave and Fill took.
func (d *Disk) Free() {
	d.stop()
	d.filling.Wait()
	if err := os.RemoveAll(d.filler()); err != nil {
		d.t.Error(err)
	}
}
