package apply

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pgpillar/pgpillar/agent/internal/patroni"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/states/hba"
)

// maxHBAProblems bounds a member's report.
const maxHBAProblems = 50

// SharedHBA is the pg_hba list in Patroni's DCS, as one member sees it.
type SharedHBA interface {
	ReadHBA(context.Context) (patroni.SharedHBA, error)
	ReplaceHBA(ctx context.Context, before, after hba.List) error
}

// hbaView is the server's pg_hba beside Patroni's list.
type hbaView struct {
	states.HBAState
	// behind is true if the file should be the list, and is not. loopWait is how long that may last.
	behind   bool
	loopWait time.Duration
}

func (c *cluster) viewHBA(ctx context.Context, release bundle.Release) (view hbaView, err error) {
	view.Commit, view.Accounts = release.Commit, states.Union([]string{c.admin}, c.config.Accounts)
	if view.Server, err = c.readHBA(ctx); err != nil {
		return view, err
	}
	if c.config.SharedHBA == nil {
		view.Manual = "only an agent beside Patroni writes to pg_hba"
		return view, nil
	}
	shared, err := c.config.SharedHBA.ReadHBA(ctx)
	view.Shared, view.Manual, view.loopWait = shared.List, shared.Unused, shared.LoopWait
	if view.Unknown = err != nil; view.Unknown {
		view.Manual = "the list in Patroni's DCS cannot be read (" + err.Error() + ")"
	}
	if view.behind = view.Manual == "" && !view.Server.List().Same(shared.List); view.behind {
		view.Manual = "the server's pg_hba.conf is not yet the list in Patroni's DCS; if that lasts, it was edited by hand, or Patroni has a local list"
	}
	return view, ctx.Err()
}

// hbaState is nil, and costs nothing, unless there are lines to keep or to remove.
func (c *cluster) hbaState(ctx context.Context, release bundle.Release, memory states.Memory) (*states.HBAState, error) {
	if !release.Desired.UsesHBA() && !memory.HBA.InUse() {
		return nil, nil
	}
	view, err := c.viewHBA(ctx, release)
	return &view.HBAState, err
}

// CheckHBA compares the pg_hba of a member that does not write with the release.
func (e *Engine) CheckHBA(ctx context.Context, release bundle.Release) (report protocol.HBAReport, _ error) {
	c, err := e.dial(ctx)
	if err != nil {
		return report, err
	}
	defer c.close()
	view, err := c.viewHBA(ctx, release)
	if err != nil {
		return report, err
	}
	member := states.MemberHBA{Server: view.Server, Mode: release.Mode, Now: time.Now(), Manual: view.Manual}
	if member.Orders = c.orders(release, member.Now); member.Manual == "" {
		member.Manual = "the leader has not changed the list in Patroni's DCS"
	}
	if member.GroupsOf, err = c.readGroups(ctx); err != nil {
		return report, err
	}
	problems := member.Check(release.Desired)
	report = protocol.HBAReport{Marked: len(view.Server.List().Marked()) > 0, Behind: view.behind && len(problems) > 0, Broken: states.BrokenLines(view.Server)}
	report.Shared = view.Manual == ""
	if report.Behind {
		report.Problems = []string{"pg_hba: " + view.Manual}
		return report, nil
	}
	for _, problem := range problems[:min(len(problems), maxHBAProblems)] {
		report.Problems = append(report.Problems, problem.Address.String()+": "+problem.Message)
	}
	return report, nil
}

func (c *cluster) readGroups(ctx context.Context) (map[string][]string, error) {
	groupsOf := map[string][]string{}
	return groupsOf, c.visit(ctx, states.LedgerDatabase, func(conn *pgx.Conn) error {
		var (
			role   string
			groups []string
		)
		rows, _ := conn.Query(ctx, `SELECT rolname, array(SELECT pg_get_userbyid(roleid)::text FROM pg_auth_members WHERE member = r.oid) FROM pg_roles r`)
		_, err := pgx.ForEachRow(rows, []any{&role, &groups}, func() error {
			groupsOf[role] = slices.Clone(groups)
			return nil
		})
		return err
	})
}

// RejectHBALines has the next apply take back lines that another member cannot load. It accepts only those of the last write.
func (e *Engine) RejectHBALines(broken []states.FailedLine) { e.rejectedHBA.Store(&broken) }
