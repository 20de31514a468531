package rotation

import (
	"errors"
	"fmt"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/release"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/pillar/secrets"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

// answers is an Observed with fixed answers.
type answers struct{ suspended, shared, applied, replicated, sessions, admitted error }

func (a answers) NotSuspended() error     { return a.suspended }
func (a answers) NotShared(string) error  { return a.shared }
func (a answers) Applied(string) error    { return a.applied }
func (a answers) Replicated() error       { return a.replicated }
func (a answers) NoSessions(string) error { return a.sessions }

func (a answers) Admitted(_, _, _ string) error { return a.admitted }

func (answers) WithLogins(users []string) []string { return states.Desired{}.WithLogins(users) }

func TestEachStepWaitsForWhatKeepsClientsWorking(t *testing.T) {
	const pending, draining, closing, done = secrets.RotationPending, secrets.RotationDraining, secrets.RotationClosing, secrets.RotationDone
	at := func(step secrets.RotationStep, from, to, login string) release.Rotation {
		r := &secrets.Rotation{RotationRecord: secrets.RotationRecord{User: "app", Step: step, From: from, To: to}, Login: login, Pending: secret.NewText("new")}
		return release.Rotation{Rotation: r, Schedule: pillar.Schedule{Overlap: login != "app"}}
	}
	single := func(step secrets.RotationStep) release.Rotation { return at(step, "app", "app", "app") }
	urgent := func(r release.Rotation) release.Rotation {
		r.Urgent, r.Behind = true, true
		return r
	}
	no := errors.New("not yet")
	for name, c := range map[string]struct {
		r       release.Rotation
		cluster answers
		// want is nil if it waits.
		want *Move
	}{
		"begin":                              {single(done), answers{}, &Move{Begin: "app"}},
		"begin while suspended":              {single(done), answers{suspended: no}, nil},
		"begin with a shared secret":         {single(done), answers{shared: no}, nil},
		"begin with a replica behind":        {single(done), answers{replicated: no}, nil},
		"the same, urgently":                 {urgent(single(done)), answers{replicated: no}, &Move{Begin: "app"}},
		"the same, with overlap":             {at(done, "", "", "app_a"), answers{replicated: no}, &Move{Begin: "app_b"}},
		"publish before the apply":           {single(pending), answers{applied: no}, nil},
		"publish what has replaced the old":  {single(pending), answers{suspended: no, replicated: no}, &Move{Publish: true, Behind: true, To: closing}},
		"publish with overlap":               {at(pending, "app_a", "app_b", "app_a"), answers{}, &Move{Publish: true, To: draining}},
		"the same, with a replica behind":    {at(pending, "app_a", "app_b", "app_a"), answers{replicated: no}, nil},
		"the same, while suspended":          {at(pending, "app_a", "app_b", "app_a"), answers{suspended: no}, nil},
		"the same, urgently, ends sessions":  {urgent(at(pending, "app_a", "app_b", "app_a")), answers{}, &Move{Publish: true, CutOff: []string{"app", "app_a", "app_b"}, To: closing}},
		"a login that has left the pillar":   {at(pending, "app", "app_a", "app"), answers{}, &Move{To: done}},
		"drain while sessions last":          {at(draining, "app_a", "app_b", "app_b"), answers{sessions: no}, nil},
		"drained":                            {at(draining, "app_a", "app_b", "app_b"), answers{}, &Move{To: closing}},
		"close before the apply":             {at(closing, "app_a", "app_b", "app_b"), answers{applied: no}, nil},
		"closed":                             {at(closing, "app_a", "app_b", "app_b"), answers{}, &Move{Retired: []string{"app_a"}, To: done}},
		"close a login that never existed":   {at(closing, "app_a", "app", "app"), answers{applied: unplannable{no}}, &Move{Retired: []string{"app_a"}, To: done}},
		"close urgently with a replica late": {urgent(single(closing)), answers{replicated: no}, nil},
		"close urgently with one gone":       {urgent(single(closing)), answers{replicated: unreachable("pg2")}, &Move{CutOff: []string{"app"}, To: done}},
	} {
		got, err := Next(c.r, c.cluster)
		if (err != nil) != (c.want == nil) || err == nil && fmt.Sprint(got) != fmt.Sprint(*c.want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
}
