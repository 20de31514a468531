package fleetview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func noon() time.Time { return time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC) }

func converged(name string) cluster {
	return cluster{
		Cluster: name, Env: "prod", Mode: states.Enforce, State: protocol.StateConverged, Applied: "1111111111", Attempted: "2222222222", Checked: noon(),
		Leader: name + "-1", Timeline: 3, Replicated: 1, Nodes: []protocol.NodeStatus{{Name: name + "-1"}, {Name: name + "-2"}},
	}
}

func waiting(name string) cluster {
	c := converged(name)
	c.State, c.Problems = protocol.StateWaiting, []string{"waiting for the approval of sre (sam); it is given with `pgpillar approve " + name + "`"}
	c.Approval = &protocol.Approval{Seats: []protocol.Seat{{Name: "security", FilledBy: []string{"sol"}}, {Name: "sre"}}}
	return c
}

func status(t *testing.T, s screen.Screen, clusters ...cluster) string {
	var out strings.Builder
	if err := Status(&out, protocol.FleetStatus{Commit: "2222222222", Clusters: clusters}, s); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestStatusSaysEachReasonOnce(t *testing.T) {
	hr := converged("hr")
	hr.Nodes[1].Error, hr.Replicated = "not connected", 0
	hr.Orders.Locks = []states.Lock{{User: "kim", By: "operator/sol", Since: noon(), Reason: "stolen\x1b[2J"}}
	hr.Requests = []protocol.LeaseRequest{{User: "lee", Role: "rw", For: time.Hour, By: "operator/lee", Reason: "INC-1", Approval: &protocol.Approval{Seats: []protocol.Seat{{Name: "sre", Eligible: []string{"sam"}}}}}}
	want := strings.ReplaceAll(`CLUSTER  ENV   STATE      APPLIED   ATTEMPTED  DRIFT  LEADER     TL  REPLICATED  AGENTS
billing  prod  waiting    11111111  22222222   0      billing-1  3   1/1         2/2
hr       prod  converged  11111111  22222222   0      hr-1       3   0/1         1/2
shop     prod  waiting    11111111  22222222   0      shop-1     3   1/1         2/2

billing, shop, waiting at commit 22222222:
  - waiting for the approval of sre (sam); it is given with 'pgpillar approve CLUSTER'
  - security (approved by sol)

hr:
  - kim is locked by operator/sol since 2030-01-31T12:00Z: stolen\x1b[2J
  - operator/lee asks that lee be a member of rw for 1h (INC-1); it waits for sre (sam), by 'pgpillar approve hr --lease lee'
  - hr-2: not connected

3 clusters at commit 22222222: 2 waiting, 1 converged.
`, "'", "`")
	if diff := cmp.Diff(want, status(t, screen.Screen{}, waiting("billing"), hr, waiting("shop"))); diff != "" {
		t.Error(diff)
	}
}

func TestAThousandClustersFitATerminal(t *testing.T) {
	var clusters []cluster
	for i := range 1000 {
		c := converged(fmt.Sprintf("billing-eu-%04d", i))
		if i%100 == 0 {
			c = waiting(c.Cluster)
			c.Problems = append(c.Problems, strings.Repeat("a long reason ", 12))
		}
		clusters = append(clusters, c)
	}
	text := status(t, screen.Screen{Width: 100}, clusters...)
	lines := strings.Split(text, "\n")
	for _, line := range lines {
		if len(line) > 100 {
			t.Errorf("too wide: %s", line)
		}
	}
	if len(lines) > 25 || !strings.Contains(text, "Not listed: 990 converged clusters") || !strings.Contains(text, "billing-eu-0900  ") {
		t.Errorf("a terminal gets:\n%s", text)
	}
	if piped := status(t, screen.Screen{}, clusters...); strings.Count(piped, "11111111") != 1000 {
		t.Error("a pipe does not get every cluster")
	}
}

func TestAReleaseShowsWhoApprovedAndWhatRan(t *testing.T) {
	var out strings.Builder
	err := Releases(&out, []release{{
		Time: noon(), Cluster: "shop", Generation: bundle.Generation{Epoch: 7, Counter: 2}, Commit: "1111", Subject: "Add kim", Actor: "master", Trigger: audit.ByCommit,
		Author: "K <k@example.com>", Authors: []string{"kim"}, Approvers: []string{"sam", "sol"}, Content: "5d41", Outcome: audit.Failed, Node: "pg1",
		Statements: []protocol.PastStatement{{Database: "postgres", SQL: "CREATE ROLE kim", Outcome: audit.Succeeded}, {Database: "shop", SQL: "GRANT", Outcome: audit.Failed, Message: "no"}},
	}}, screen.Screen{})
	want := `Cluster shop, generation 7.2
  Issued:    2030-01-31T12:00:00Z by master (trigger: commit)
  Commit:    1111 Add kim
  Author:    K <k@example.com>, established as kim
  Approvers: sam, sol, for the content 5d41
  Outcome:   failed on pg1

  -- in database postgres
  CREATE ROLE kim;

  -- in database shop
  GRANT;  -- failed: no
`
	if diff := cmp.Diff(want, out.String()); diff != "" || err != nil {
		t.Error(diff, err)
	}
}
