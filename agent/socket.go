package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

const (
	// socketFile answers the commands of pgpillar-agent. Only the agent itself sees things with its unit's user, credentials and variables.
	socketFile    = "status.sock"
	socketTimeout = 2 * time.Minute
)

// socketRequest asks for the checks if it has no order.
type socketRequest struct {
	Order *LocalOrder `json:"order,omitempty"`
}

type socketAnswer struct {
	Checks  checkup.List          `json:"checks,omitempty"`
	Outcome protocol.OrderOutcome `json:"outcome,omitzero"`
}

// serveSocket gives no new rights: only root and the agent's user can connect, and both can already read its keys.
func (a *Agent) serveSocket(ctx context.Context) error {
	stop, err := daemon.Answer(ctx, filepath.Join(a.config.StateDir, socketFile), func(ctx context.Context, request socketRequest) socketAnswer {
		if request.Order != nil {
			return socketAnswer{Outcome: a.localOrders().give(ctx, *request.Order)}
		}
		var checks checkup.List
		checks.Pass("agent", fmt.Sprintf("running as process %d", os.Getpid()))
		return socketAnswer{Checks: slices.Concat(checks, a.examineMaster(ctx), a.examine(ctx))}
	})
	if err != nil {
		a.log.Warn("the commands of pgpillar-agent will not find this agent; is the path of state_dir too long for a socket?", "error", err)
		return nil
	}
	a.closers = append(a.closers, stop)
	return nil
}

func askRunning(ctx context.Context, stateDir string, request socketRequest) (socketAnswer, error) {
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	return daemon.Ask[socketAnswer](ctx, filepath.Join(stateDir, socketFile), request)
}

func isNotRunning(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}
