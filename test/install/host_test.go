//go:build linux

package install

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// journal is where a host's one service logs.
const journal = "/run/journal"

// boot gives a host a copy of this machine's system folders, whose changes end with it.
const boot = `
name=$1 layers=$2 systemctl=$3
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs run /run
mount -t tmpfs layers "$layers"
for dir in etc srv usr var; do
	mkdir "$layers/$dir" "$layers/$dir.work"
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$layers/$dir,workdir=$layers/$dir.work" /$dir
done
hostname "$name"
echo "127.0.0.1 master.example.com $name" >>/etc/hosts
ln -sf "$systemctl" /usr/bin/systemctl
rm -f /var/lib/man-db/auto-update
mkdir /run/home
printf '[user]\nname = Kim\nemail = kim@example.com\n' >/run/home/.gitconfig
echo up
exec cat
`

// host has its own name, processes, users and system folders. All hosts share the test's loopback.
type host struct {
	t    *testing.T
	name string
	pid  int
}

func newHost(t *testing.T, name string) *host {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command("sh", "-ec", boot, "sh", name, t.TempDir(), self)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID}
	cmd.Stderr = os.Stderr
	// When this closes, the host's first process ends, and with it all the others.
	power, err := cmd.StdinPipe()
	must(t, err)
	console, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	h := &host{t, name, cmd.Process.Pid}
	t.Cleanup(func() {
		if log, err := os.ReadFile(h.path(journal)); err == nil && t.Failed() {
			t.Logf("the journal of %s:\n%s", name, log)
		}
		power.Close()
		_ = cmd.Wait()
	})
	if _, err := fmt.Fscanln(console, new(string)); err != nil {
		t.Fatalf("%s did not come up: %v", name, err)
	}
	return h
}

// path reaches one of the host's files from outside.
func (h *host) path(file string) string { return fmt.Sprint("/proc/", h.pid, "/root", file) }

// shell is root's, in the packages' folder. The programs that it finds are the installed ones.
func (h *host) shell(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(h.pid), "--mount", "--uts", "--pid", "sh", "-ec", "umask 022; cd \"$DIST\"\n"+script)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin:" + os.Getenv("PG_BINDIR"), "HOME=/run/home", "GORACE=atexit_sleep_ms=0", "DIST=" + os.Getenv(distVariable)}
	return cmd
}

// run returns the standard output, and logs all.
func (h *host) run(script string) string {
	h.t.Helper()
	var stderr strings.Builder
	cmd := h.shell(script)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	h.t.Logf("on %s:\n%s\n%s%s", h.name, script, out, &stderr)
	must(h.t, err)
	return strings.TrimSpace(string(out))
}
