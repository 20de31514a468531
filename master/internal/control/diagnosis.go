package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/master/internal/trail"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pkg/checkup"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const examineTimeout = 30 * time.Second

// ExaminePillar fetches, but leaves it to the controller to move on to a new head.
func (c *Controller) ExaminePillar(ctx context.Context) (checks checkup.List) {
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	b := c.currentBranch()
	// The fetch below can work while the controller's own hang.
	checks = b.fetches.examine(time.Now(), c.Poll)
	checks = append(checks, c.examineSeats(b.rules.accepted)...)
	commit, err := c.Repository.Fetch(ctx)
	if err != nil {
		checks.Fail("git", err.Error(), "check `pillar` in master.yaml, and that the master's user may read the repository; until then the last releases stay in force")
		return checks
	}
	checks.Pass("git", fmt.Sprintf("%s is at commit %.8s", c.Repository.Branch(), commit.ID))
	switch {
	case b.rewritten != nil:
		checks.Fail("pillar", b.err.Error(), "")
	case b.head != nil && b.head.err != nil:
		checks.Fail("pillar", b.head.err.Error(), "mend it and commit; `pgpillar check` finds such faults beforehand")
	case b.head != nil && b.rules.problem() != nil:
		checks.Warn("pillar", b.rules.problem().Error(), "")
	}
	switch err := c.Releaser.Secrets.CheckKey(commit.Files); {
	case errors.Is(err, fs.ErrNotExist):
		checks.Warn("gpg", "the pillar has no "+pillar.PublicKeyFile+", so `secret encrypt` has no key", "commit the one in the master's folder to the top of the pillar")
	case err != nil:
		checks.Fail("gpg", "a secret for the pillar's "+pillar.PublicKeyFile+" would be of no use: "+err.Error(),
			"commit the master's public key as "+pillar.PublicKeyFile+", or add the private key to gpg.key_files in master.yaml")
	default:
		checks.Pass("gpg", "the master can decrypt what is encrypted to the pillar's "+pillar.PublicKeyFile)
	}
	return checks
}

// ExamineClusters has each agent of the chosen clusters check its node.
func (c *Controller) ExamineClusters(ctx context.Context, target string) (checkup.List, error) {
	listed := c.currentBranch().fleet
	if len(c.known(listed)) == 0 {
		return nil, nil
	}
	clusters, err := c.choose(listed, target)
	if err != nil {
		return nil, err
	}
	return slices.Concat(release.ForEach(clusters, atOnce, func(cluster fleet.Cluster) checkup.List { return c.examineCluster(ctx, cluster.Name) })...), nil
}

func (c *Controller) examineCluster(ctx context.Context, name string) (checks checkup.List) {
	nodes := c.probe(ctx, name)
	for _, n := range nodes {
		checks.Add(name+"/"+n.id.Name, n.examine(ctx))
	}
	var own checkup.List
	if primary, err := primaryOf(nodes); err == nil {
		own.Pass("leader", primary.id.Name)
	} else if len(nodes) == 0 {
		own.Fail("leader", "the cluster has no agent", "make a token with `pgpillar key token CLUSTER`, and run `pgpillar-agent join` on each node")
	} else {
		own.Fail("leader", err.Error(), "the leader's node needs an agent that passes its checks; `patronictl list` says which node that is")
	}
	// What else keeps a commit back is no fault of the installation, and is for status to say.
	if err := cmp.Or(c.Trail.Room(ctx, name), c.peek(name).lastAttempt().err); errors.Is(err, pillar.ErrVault) {
		own.Fail("secrets", err.Error(), "check that the secret is there, and that the master's Vault policy may read it")
	} else if errors.Is(err, trail.ErrFull) {
		own.Fail("trail", err.Error(), "")
	}
	checks.Add(name, own)
	return checks
}

func (n node) examine(ctx context.Context) (checks checkup.List) {
	const fix = "run `pgpillar-agent status` on the node or, if it is gone for good, `pgpillar key delete`"
	if n.status.Error != "" {
		checks.Fail("agent", n.status.Error, fix)
		return checks
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	asked := time.Now()
	switch report, err := wire.DiagnoseNode.Call(ctx, n.controller.Conn, n.id, struct{}{}); {
	case err != nil && strings.HasPrefix(err.Error(), "unknown request"):
		checks.Warn("version", "the agent is too old to check its node", "upgrade it")
	case err != nil:
		checks.Fail("agent", err.Error(), fix)
	default:
		checks.Pass("agent", "connected")
		checks.Compare("the agent", "the master", report, asked, time.Now())
		checks = append(checks, report.Checks...)
	}
	return checks
}
