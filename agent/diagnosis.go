package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states/hba"
)

// examineTimeout is well below the master's timeout, so that a stuck server is reported as such.
const examineTimeout = 15 * time.Second

// The modes of access(2).
const mayRead, mayWrite = 4, 2

// examine is what the running agent finds on its node.
func (a *Agent) examine(ctx context.Context) checkup.List {
	checks := append(a.config.CheckFiles(a.config.SealKeyFile), examineServer(ctx, a.patroni, a.engine)...)
	desired := a.current().Desired
	needsTLS := slices.ContainsFunc(desired.HBALines(), func(line hba.Line) bool { return line.TLS })
	checks = append(checks, a.config.PgBouncer.Examine(ctx, pooledUsers(desired), needsTLS)...)
	held := a.heldRelease()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.refused != "":
		checks.Warn("release", "the last bundle was refused: "+a.refused, "if the master was initialised again, enrol this node again")
	case held == nil:
		checks.Warn("release", "none has come yet", "`pgpillar status` shows why")
	case len(a.lastRun.Problems) > 0:
		checks.Fail("release", fmt.Sprintf("commit %.8s is not fully applied: %s", held.Commit, strings.Join(a.lastRun.Problems, "; ")),
			"fix the cause on the server or in the pillar; the agent tries again, or run `pgpillar apply` to try now")
	default:
		checks.Pass("release", fmt.Sprintf("commit %.8s, generation %s", held.Commit, held.Generation))
	}
	return checks
}

func examineServer(ctx context.Context, member *patroni.Member, engine *apply.Engine) (checks checkup.List) {
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	if member != nil {
		switch state, err := member.Ask(ctx); {
		case err != nil:
			checks.Fail("patroni", err.Error(), "start Patroni, or set patroni.url; the agent writes nothing until Patroni answers")
		case state.Leads:
			checks.Pass("patroni", "this node leads")
		case state.MayLead:
			checks.Warn("patroni", state.Why, "bring the DCS back; changes wait until then")
		case strings.HasSuffix(state.Why, "is a replica"):
			checks.Pass("patroni", state.Why)
		default:
			checks.Warn("patroni", state.Why, "see `patronictl list`, and check that patroni.config_file is this node's")
		}
	}
	return append(checks, engine.Examine(ctx)...)
}

// examineMaster is the running agent's side of its connection.
func (a *Agent) examineMaster(ctx context.Context) (checks checkup.List) {
	if !a.conn.Connected() {
		if checks = a.config.tryMaster(ctx); !checks.Failed() {
			checks.Fail("master", "the agent is not connected", "if no other check fails, it connects within seconds")
		}
		return checks
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	asked := time.Now()
	report, err := protocol.Greet.Ask(ctx, a.conn, struct{}{})
	if err != nil {
		checks.Fail("master", err.Error(), "start a master; if one runs, its log says why it is not active")
		return checks
	}
	checks.Pass("master", "connected to "+a.config.Master)
	checks.Compare("the master", "this node", report, asked, time.Now())
	return checks
}

// tryMaster does not subscribe, since it would then receive requests that are meant for the agent.
func (c Config) tryMaster(ctx context.Context) checkup.List {
	conn, checks := c.Reach(ctx)
	if conn != nil {
		conn.Close()
	}
	return checks
}

// Diagnose asks the running agent how it is or, if none runs, finds what would keep one from working.
// In that case it reads patroni.yml, as systemd may for the agent, and then calls become to take on the agent's user.
func (c Config) Diagnose(ctx context.Context, become func() error) (checks checkup.List) {
	answer, err := askRunning(ctx, c.StateDir, socketRequest{})
	switch {
	case err == nil:
		return answer.Checks
	case errors.Is(err, fs.ErrPermission):
		checks.Fail("agent", "this user may not enter "+c.StateDir, "run this as root, or as the agent's user")
		return checks
	case isNotRunning(err):
		checks.Fail("agent", "it is not running", "fix the other failed checks, then run `systemctl start pgpillar-agent`; `journalctl -u pgpillar-agent` shows why it stopped")
	default:
		checks.Fail("agent", "it cannot be asked: "+err.Error(), "see its log, and restart it")
	}
	return append(checks, c.examineIdle(ctx, become)...)
}

func (c Config) examineIdle(ctx context.Context, become func() error) (checks checkup.List) {
	node, nodeErr := c.TLS.Holder()
	member, engine, serverErr := c.openServer(node, nil)
	if err := become(); err != nil {
		checks.Warn("agent", "the checks are not made as its user: "+err.Error(), "run this as that user")
	}
	checks = slices.Concat(checks, c.CheckFiles(c.SealKeyFile), c.examineStart(ctx, nodeErr == nil), c.tryMaster(ctx))
	if file := c.Patroni.ConfigFile; file != "" && serverErr == nil && errors.Is(syscall.Access(file, mayRead), fs.ErrPermission) {
		checks.Warn("file", "the agent's user cannot read "+file, "unless the unit passes it with LoadCredential= and PGPILLAR_AGENT_PATRONI_CONFIG_FILE, add those")
	}
	switch {
	case nodeErr != nil: // Without it, the cluster's name is not known.
	case serverErr != nil:
		checks.Fail("file", serverErr.Error(), "correct `patroni` or `dsn` in the configuration")
	default:
		checks = append(checks, examineServer(ctx, member, engine)...)
	}
	return append(checks, c.PgBouncer.Examine(ctx, nil, false)...)
}

// examineStart tries what Start would, and changes nothing.
func (c Config) examineStart(ctx context.Context, hasCertificate bool) (checks checkup.List) {
	if err := (&Agent{config: c}).loadKeys(ctx); err != nil && hasCertificate {
		checks.Fail("keys", err.Error(), "the agent's user must be able to read them; `pgpillar-agent join` makes new ones")
	}
	if err := syscall.Access(c.StateDir, mayWrite); err != nil && !errors.Is(err, fs.ErrNotExist) {
		checks.Fail("state", c.StateDir+": "+err.Error(), "give the folder to the agent's user")
	} else if _, err := openMemory(filepath.Join(c.StateDir, memoryFile)); err != nil {
		checks.Fail("state", err.Error(), "")
	}
	if err := c.HTTP.Check(); err != nil {
		checks.Fail("http", err.Error(), "")
	} else if listener, err := net.Listen("tcp", c.HTTP.Listen); err != nil {
		checks.Fail("http", err.Error(), "give http.listen an address that is free")
	} else {
		listener.Close()
	}
	return checks
}
