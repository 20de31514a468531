package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
)

const (
	// socketFile answers `pgpillar-agent status`. Only the agent itself sees things with its unit's user, credentials and variables.
	socketFile    = "status.sock"
	statusTimeout = 2 * time.Minute
)

// serveStatus reads nothing from whoever connects, so the socket gives no power over the agent.
func (a *Agent) serveStatus(ctx context.Context) error {
	path := filepath.Join(a.config.StateDir, socketFile)
	_ = os.Remove(path) // The folder's lock is ours, so it is a dead agent's if it is there at all.
	listener, err := net.Listen("unix", path)
	if err != nil {
		a.log.Warn("`pgpillar-agent status` will not find this agent; is the path of state_dir too long for a socket?", "error", err)
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var checks checkup.List
			checks.Pass("agent", fmt.Sprintf("running as process %d", os.Getpid()))
			checks = slices.Concat(checks, a.examineMaster(ctx), a.examine(ctx))
			_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
			_ = json.NewEncoder(conn).Encode(checks) // Whoever asked notices.
			conn.Close()
		}
	})
	a.closers = append(a.closers, serving.Wait, stop, func() { listener.Close() })
	return os.Chmod(path, 0o600)
}

func askRunning(ctx context.Context, stateDir string) (checks checkup.List, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(stateDir, socketFile))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if err = json.NewDecoder(conn).Decode(&checks); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return checks, err
}
