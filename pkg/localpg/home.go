package localpg

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// home is a server's folder, as the server's own programs see it.
type home struct {
	dir, log *os.File
	bin      string
	// path is how those programs reach the folder.
	path string
	// owner is who runs them, or nil for the caller.
	owner *syscall.Credential
}

func openHome(dir string) (*home, error) {
	bin, err := BinDir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	h := &home{bin: bin, path: dir}
	if os.Geteuid() == 0 {
		if h.owner, err = unprivileged(); err != nil {
			return nil, err
		}
		if err := os.Chown(dir, int(h.owner.Uid), int(h.owner.Gid)); err != nil {
			return nil, err
		}
		// The folders above, such as /root, are often closed to that user. An
		// inherited descriptor gets past them without opening them to anyone.
		h.path = "/proc/self/fd/3"
	}
	if h.dir, err = os.Open(dir); err != nil {
		return nil, err
	}
	if h.log, err = os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY|syscall.O_NOFOLLOW, 0o600); err != nil {
		h.dir.Close()
		return nil, err
	}
	return h, nil
}

// unprivileged picks a user for the server, which refuses to run as root.
func unprivileged() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root, and there is no user to run it as: %w", err)
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, cmp.Or(uidErr, gidErr)
}

func (h *home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(h.bin, program), args...)
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = h.log, h.log
	cmd.ExtraFiles = []*os.File{h.dir}
	// Its own process group keeps Ctrl-C from stopping the server before its clients.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.owner, Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	return cmd
}

func (h *home) close() {
	h.dir.Close()
	h.log.Close()
}
