package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/daemon"
)

const (
	// socketFile answers `pgpillar-agent status`. Only the agent itself sees things with its unit's user, credentials and variables.
	socketFile    = "status.sock"
	statusTimeout = 2 * time.Minute
)

// serveStatus reads nothing from whoever connects, so the socket gives no power over the agent.
func (a *Agent) serveStatus(ctx context.Context) error {
	stop, err := daemon.Answer(ctx, filepath.Join(a.config.StateDir, socketFile), func(ctx context.Context) (checks checkup.List) {
		checks.Pass("agent", fmt.Sprintf("running as process %d", os.Getpid()))
		return slices.Concat(checks, a.examineMaster(ctx), a.examine(ctx))
	})
	if err != nil {
		a.log.Warn("`pgpillar-agent status` will not find this agent; is the path of state_dir too long for a socket?", "error", err)
		return nil
	}
	a.closers = append(a.closers, stop)
	return nil
}

func askRunning(ctx context.Context, stateDir string) (checkup.List, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return daemon.Ask[checkup.List](ctx, filepath.Join(stateDir, socketFile))
}
