package commitstatus

import (
	"errors"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/reconcile"
	"github.com/pgpillar/pgpillar/master/internal/rollout"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/protocol"
)

func TestAppliedIsSaidOnlyOnceEveryClusterHasTheCommit(t *testing.T) {
	waits := func(commit string) reconcile.Status {
		return reconcile.Status{Phase: protocol.StateWaiting, Reason: errors.New("waits"), Changes: []protocol.PendingChange{{
			State: protocol.StateWaiting, Commits: []audit.Commit{{Commit: commit}},
			Approval: &protocol.Approval{Seats: []protocol.Seat{{Name: "sre", FilledBy: []string{"sam"}}, {Name: "security"}}},
		}}}
	}
	done := Cluster{Recent: []string{"aa"}, Result: rollout.Succeeded}
	for want, other := range map[string]Cluster{
		"success prod: applied":                      {Status: waits("bbbb")},
		"pending prod: waiting for security":         {Status: waits("aaaa")},
		"pending prod: applying":                     {Recent: []string{"aa"}},
		"failure prod: failed; see pgpillar status":  {Recent: []string{"aa"}, Result: rollout.Failed},
		"failure prod: refused; see pgpillar status": {Status: reconcile.Status{Phase: protocol.StateRefused, Reason: errors.New("typo")}},
		"pending prod: a cluster is unreachable":     {Status: reconcile.Status{Phase: protocol.StateUnreachable, Reason: errors.New("no primary")}},
	} {
		if s := statusOf("aaaa", "prod", []Cluster{done, other}); string(s.State)+" "+s.Description != want {
			t.Errorf("want %q, have %+v", want, s)
		}
	}
	if s := statusOf("cccc", "prod", []Cluster{done}); s.Description != "prod: nothing to change" {
		t.Errorf("a commit that was never released has %+v", s)
	}
}
