package pgbouncer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ProcVariable names the folder to use instead of /proc, as for a container that has the host's mounted elsewhere.
const ProcVariable = "PGPILLAR_PROC"

func procDir() string { return cmp.Or(os.Getenv(ProcVariable), "/proc") }

// Unlisted is an error if more PgBouncers run on this node than there are consoles. It opens no socket.
func (all Consoles) Unlisted() error { return all.unlistedIn(procDir()) }

func (all Consoles) unlistedIn(proc string) error {
	if all != nil && len(all) == 0 {
		return nil
	}
	switch pids := processes(proc); {
	case len(pids) <= len(all):
		return nil
	case len(all) == 0:
		return fmt.Errorf("a PgBouncer runs on this node (process %s), and `pgbouncer` in agent.yaml does not list it", strings.Join(pids, ", "))
	default:
		return fmt.Errorf("%d PgBouncers run on this node (processes %s), and `pgbouncer` in agent.yaml lists only %d", len(pids), strings.Join(pids, ", "), len(all))
	}
}

// processes finds none on a system without /proc.
func processes(proc string) (pids []string) {
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		// A process that has just ended has no file. One that waits for its parent has the state Z.
		stat, _ := os.ReadFile(filepath.Join(proc, entry.Name(), "stat"))
		if _, state, found := strings.Cut(string(stat), " (pgbouncer) "); found && !strings.HasPrefix(state, "Z") {
			pids = append(pids, entry.Name())
		}
	}
	return pids
}

// hidesProcesses is true for a /proc that shows only this user's processes.
func hidesProcesses(proc string) bool {
	_, ownErr := os.ReadFile(filepath.Join(proc, "self", "stat"))
	_, firstErr := os.ReadFile(filepath.Join(proc, "1", "stat"))
	return ownErr == nil && firstErr != nil
}
