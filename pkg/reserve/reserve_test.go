package reserve_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/reserve"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const size = 64 << 10

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// open fails unless the file has the records that want lists, with spaces between.
func open(t *testing.T, path, want string) *reserve.File {
	t.Helper()
	f, records, err := reserve.Open(path, size)
	if got := string(bytes.Join(records, []byte(" "))); err != nil || got != want {
		t.Fatalf("the records are %.80q, %v; want %.80q", got, err, want)
	}
	return f
}

func TestAnOlderListDoesNotShowBehindANewerOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reserve")
	f := open(t, path, "")
	check(t, f.Append([]byte("a")), f.Allocate(), f.Append([]byte("b"), []byte("c")))
	check(t, open(t, path, "a b c").Replace([]byte("a")))
	check(t, open(t, path, "a").Replace())
	open(t, path, "")
}

func TestTheListEndsWhereAWriteWasCutOff(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reserve")
	check(t, open(t, path, "").Append([]byte("first"), []byte("second"), []byte("third")))
	content, err := os.ReadFile(path)
	check(t, err, os.WriteFile(path, bytes.Replace(content, []byte("second"), []byte("sec\x00\x00\x00"), 1), 0o600))
	check(t, open(t, path, "first").Append([]byte("anew..")))
	open(t, path, "first anew..")
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := testbed.WriteFile(t, filepath.Join(t.TempDir(), "reserve"), "pgpresv\x02salt")
	if _, _, err := reserve.Open(path, size); err == nil || !strings.Contains(err.Error(), "upgrade pgpillar") {
		t.Errorf("Open gave %v", err)
	}
}

func TestAFullDiskLeavesTheWholeReserve(t *testing.T) {
	disk := testbed.MountDisk(t, 1<<20)
	path, large := filepath.Join(disk.Dir, "reserve"), strings.Repeat("x", size-100)
	f := open(t, path, "")
	check(t, f.Allocate())
	disk.Fill()
	check(t, f.Append([]byte(large)))
	if err := f.Append(make([]byte, 100)); !errors.Is(err, reserve.ErrUsedUp) {
		t.Errorf("a record past the end gave %v", err)
	}
	check(t, open(t, path, large).Replace([]byte("small")))
	open(t, path, "small")
}
