package test

import (
	"testing"

	"github.com/pgpillar/pgpillar/test/internal/cli"
	"github.com/pgpillar/pgpillar/test/testbed"
)

func TestAFleetOfTenThousandClustersIsCheckedAndReleased(t *testing.T) {
	f := newFleet(t, map[string]string{
		"fleet.yaml": testbed.LargeFleet(10_000, 6),
		"top.sls":    "base:\n  'G@g5:value-9999': [last]\n  '*': [all]\n",
		"all.sls":    users("everywhere"),
		"last.sls":   users("only_last"),
	})
	cli.Want(t, 0, "check", "c9999", "--pillar", f.repo.Dir)
	f.start()
	f.addNode("c9999").wantLogins("everywhere only_last")
}
