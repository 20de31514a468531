//go:build linux

package install

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/unit"
)

// systemctl stands in for `systemctl enable --now UNIT`, since systemd cannot run in a test. It honours
// User, ExecStart, Environment and LoadCredential, and waits for READY=1. It applies no sandbox.
func systemctl(args []string) error {
	if slices.Equal(args, []string{"daemon-reload"}) {
		return nil
	}
	if len(args) != 3 || args[0] != "enable" || args[1] != "--now" {
		return fmt.Errorf("the stand-in cannot %q", args)
	}
	name := args[2] + ".service"
	service, err := readUnit(name)
	if err != nil {
		return err
	}
	user, credentials, socket := service["User"][0], "/run/credentials/"+name, "/run/"+name+".notify"
	for _, credential := range service["LoadCredential"] {
		id, source, _ := strings.Cut(credential, ":")
		if out, err := exec.Command("install", "-D", "-m", "400", "-o", user, source, filepath.Join(credentials, id)).CombinedOutput(); err != nil {
			return errors.New(string(out))
		}
	}
	notices, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		return err
	}
	cmd := exec.Command("setpriv", append([]string{"--reuid", user, "--regid", service["Group"][0], "--clear-groups", "--no-new-privs"}, strings.Fields(service["ExecStart"][0])...)...)
	cmd.Dir, cmd.Env = "/", slices.Concat(service["Environment"], []string{"NOTIFY_SOCKET=" + socket, "CREDENTIALS_DIRECTORY=" + credentials})
	if cmd.Stderr, err = os.Create(journal); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(socket, 0o666), notices.SetDeadline(time.Now().Add(time.Minute)), cmd.Start()); err != nil {
		return err
	}
	go func() { _, _ = cmd.Wait(), notices.Close() }() // The read below then fails.
	notice := make([]byte, len("READY=1"))
	if _, _, err := notices.ReadFrom(notice); err != nil || string(notice) != "READY=1" {
		return fmt.Errorf("%s did not become ready", name)
	}
	return nil
}

// readUnit returns the values of each key in the installed unit and its drop-ins.
func readUnit(name string) (map[string][]string, error) {
	dropIns, _ := filepath.Glob("/etc/systemd/system/" + name + ".d/*.conf") // The pattern is well formed.
	values := map[string][]string{}
	for _, file := range append([]string{"/usr/lib/systemd/system/" + name}, dropIns...) {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		options, err := unit.DeserializeOptions(strings.NewReader(strings.ReplaceAll(string(text), "%n", name)))
		if err != nil {
			return nil, err
		}
		for _, option := range options {
			values[option.Name] = append(values[option.Name], option.Value)
		}
	}
	return values, nil
}
