package testbed

import (
	"os"
	"os/user"
	"strconv"
	"syscall"
	"testing"
)

// serverAccount is nil unless the tests run as root, which PostgreSQL and PgBouncer refuse.
func serverAccount(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		t.Fatal(err)
	}
	uid, _ := strconv.Atoi(account.Uid) // Both are numbers on Unix.
	gid, _ := strconv.Atoi(account.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// handOver gives a file or folder to serverAccount, and returns that.
func handOver(t testing.TB, path string) *syscall.Credential {
	t.Helper()
	account := serverAccount(t)
	if account != nil {
		if err := os.Chown(path, int(account.Uid), int(account.Gid)); err != nil {
			t.Fatal(err)
		}
	}
	return account
}
