package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// verdict is a daemon's answer to a request to reload.
type verdict struct{ Refusal string }

// reloadSocket is empty unless systemd has given the service a RuntimeDirectory.
func reloadSocket(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("RUNTIME_DIRECTORY")) {
		if filepath.Base(dir) == "pgpillar-"+name {
			return filepath.Join(dir, "reload")
		}
	}
	return ""
}

// reloadCommand is the units' ExecReload, and makes `systemctl reload` fail when the reload does.
// Only the daemon can tell: systemd shows a service's credentials to no other process of a sandboxed unit.
func reloadCommand(name string) *cobra.Command {
	return &cobra.Command{
		Use:    "reload",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			socket := reloadSocket(name)
			if socket == "" {
				return fmt.Errorf("this is for systemd alone; run `systemctl reload pgpillar-%s`, or send SIGHUP", name)
			}
			conn, err := net.Dial("unix", socket)
			if err != nil {
				return fmt.Errorf("the %s cannot be asked to reload: %w", name, err)
			}
			defer conn.Close()
			var answer verdict
			if err := json.NewDecoder(conn).Decode(&answer); err != nil {
				return fmt.Errorf("the %s ended before it had reloaded: %w", name, err)
			}
			if answer.Refusal != "" {
				return errors.New(answer.Refusal)
			}
			return nil
		},
	}
}

// listenForReloads yields each connection of reloadCommand, until done is closed.
func listenForReloads(name string, done <-chan struct{}) (<-chan net.Conn, error) {
	socket := reloadSocket(name)
	if socket == "" {
		return nil, nil
	}
	_ = os.Remove(socket) // A crash may have left it. If it stays, Listen says so.
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, fmt.Errorf("listening for reloads: %w", err)
	}
	requests := make(chan net.Conn)
	go func() {
		<-done
		listener.Close()
	}()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				listener.Close() // Later requests then fail, and do not hang.
				return
			}
			select {
			case requests <- conn:
			case <-done:
				conn.Close()
			}
		}
	}()
	return requests, nil
}

func answerReload(conn net.Conn, refusal error) {
	defer conn.Close()
	var answer verdict
	if refusal != nil {
		answer.Refusal = refusal.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer) // The log has it too, if the asker has gone.
}
