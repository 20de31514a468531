package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
)

func TestARenameIsOneChangeAndNoRemoval(t *testing.T) {
	for name, test := range map[string]struct{ before, after, tied, free string }{
		"a user, whose grant gets a new label and whose membership moves": {
			"{users: {ann: , kim: }, groups: {ro: {members: [ann]}}, databases: {d: }, grants: {ann: {to: ann, database: d, schemas: s, access: read}}}",
			"{users: {anna: {renamed_from: ann, member_of: ro}}, groups: {ro: }, databases: {d: }, grants: {anna: {to: anna, database: d, schemas: s, access: read}}}",
			"grant.ann grant.anna group.ro user.ann user.anna", "user.kim",
		},
		"a user that also loses a grant": {
			"{users: {ann: }, databases: {d: }, grants: {g: {to: ann, database: d, schemas: s, access: read}}}",
			"{users: {anna: {renamed_from: ann}}, databases: {d: }}",
			"user.ann user.anna", "grant.g",
		},
		"a user with logins": {
			"{users: {a: {password: {generate: true, overlap: true}}}}",
			"{users: {b: {renamed_from: a, password: {generate: true, overlap: true}}}}",
			"user.a user.a_a user.a_b user.b user.b_a user.b_b", "",
		},
		"a database and its schema": {
			"{groups: {ro: }, databases: {d: {schemas: {s: }, publications: {p: {schemas: s}}}}, grants: {g: {to: ro, database: d, schemas: s, access: read}}}",
			"{groups: {ro: }, databases: {e: {renamed_from: d, schemas: {t: {renamed_from: s}}, publications: {p: {schemas: t}}}}, grants: {g: {to: ro, database: e, schemas: t, access: read}}}",
			"database.d database.e grant.g publication.d.p publication.e.p schema.d.s schema.e.t", "",
		},
		"a rename that is done": {
			"{users: {anna: {renamed_from: ann, createdb: true}}}", "{users: {anna: {renamed_from: ann}}}", "", "user.anna",
		},
	} {
		t.Run(name, func(t *testing.T) {
			diff := ReviewInput{Before: candidate(t, "pgpillar: "+test.before), Candidate: candidate(t, "pgpillar: "+test.after)}.Diff()
			var tied, free []string
			var all []states.Address
			for _, address := range diff.Changed {
				switch apart := diff.CheckRenames([]states.Address{address}) == nil; {
				case apart != diff.OnlyRemoves(address):
					t.Errorf("%s can be held back: %t, and only removes: %t", address, apart, !apart)
				case apart:
					free = append(free, address.String())
				default:
					tied, all = append(tied, address.String()), append(all, address)
				}
			}
			if strings.Join(tied, " ") != test.tied || strings.Join(free, " ") != test.free || diff.CheckRenames(all) != nil {
				t.Errorf("%q are tied, and %q are free; holding back the former gives %v", tied, free, diff.CheckRenames(all))
			}
		})
	}
}

func TestOnlyAPasswordInServiceFollowsARename(t *testing.T) {
	const (
		old, renamed = "old: {password: {generate: true}}", "new: {renamed_from: old, password: {generate: true}}"
		own          = "password: {generate: true, vault: secret/own}}"
	)
	for name, test := range map[string]struct {
		releases []string
		from     string
	}{
		"the default path":          {[]string{old, renamed}, "secret/pdb/dev/old"},
		"a path of its own":         {[]string{"old: {" + own, "new: {renamed_from: old, " + own}, "secret/own"},
		"it keeps the old path":     {[]string{old, "new: {renamed_from: old, password: {generate: true, vault: secret/pdb/dev/old}}"}, "secret/pdb/dev/old"},
		"it is renamed back":        {[]string{"new: {password: {generate: true}}", "old: {renamed_from: new, password: {generate: true}}", renamed}, "secret/pdb/dev/old"},
		"it moves to another path":  {[]string{old, "new: {renamed_from: old, " + own}, ""},
		"it leaves its own path":    {[]string{"old: {" + own, renamed}, ""},
		"the rename is done":        {[]string{old, renamed, renamed}, ""},
		"the old name is unknown":   {[]string{"", renamed}, ""},
		"the old user was retired":  {[]string{old, "", renamed}, ""},
		"it only read the secret":   {[]string{"old: {password: {vault: secret/pdb/dev/old}}", renamed}, ""},
		"it had another password":   {[]string{old, "old: {password: plain}", renamed}, ""},
		"the new name has its own":  {[]string{old + ", new: {password: {generate: true}}", renamed}, ""},
		"it comes back with a line": {[]string{old, renamed, "", renamed}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var stored *states.PasswordHistory
			var from string
			for _, users := range test.releases {
				c := candidate(t, "pgpillar: {groups: {g: }, users: {"+users+"}}")
				history := c.PasswordHistory(stored, &states.Plan{})
				from, stored = c.secretRequest(history).Renamed["new"].Path, history.after(c)
			}
			if from != test.from {
				t.Errorf("the password comes from %q, want %q", from, test.from)
			}
		})
	}
}

func TestTheLedgerCanKeepAPasswordFromFollowingARename(t *testing.T) {
	c := candidate(t, "pgpillar: {users: {new: {renamed_from: old, password: {generate: true}}}}")
	inUse := &states.PasswordHistory{Generated: map[string]string{"old": ""}}
	for name, known := range map[string]states.KnownPasswords{
		"it is retired":             {Retired: []string{"new"}},
		"a direct apply dropped it": {History: &states.PasswordHistory{}},
	} {
		if renamed := c.PasswordHistory(inUse, &states.Plan{Passwords: known}).renamed(c); len(renamed) > 0 {
			t.Errorf("%s: %v", name, renamed)
		}
	}
	request := c.secretRequest(c.PasswordHistory(nil, &states.Plan{Passwords: states.KnownPasswords{Set: []string{"new"}}}))
	if len(request.Renamed) > 0 || !slices.Contains(request.MaybeGenerated, "new") {
		t.Errorf("with no history, the request is %+v", request)
	}
}

func TestAPasswordMovesOnlyIfThePlanRenamesItsUser(t *testing.T) {
	user := states.Address{Type: states.TypeUser, Name: "new"}
	for want, test := range map[string]struct {
		mode states.Mode
		plan states.Plan
	}{
		"<nil>":         {states.Enforce, states.Plan{Problems: []states.Problem{{Address: states.Address{Type: states.TypeUser, Name: "kim"}, Message: "other"}}}},
		"both exist":    {states.Enforce, states.Plan{Problems: []states.Problem{{Address: user, Message: "both exist"}}}},
		"it is held":    {states.Enforce, states.Plan{Held: []states.Address{user}}},
		"additive mode": {mode: states.Additive},
	} {
		c := candidate(t, "pgpillar: {users: {new: {renamed_from: old, password: {generate: true}}}}")
		c.Cluster.Mode = test.mode
		review := &Review{ReviewInput: ReviewInput{Candidate: c}, Plan: &test.plan}
		review.History = c.PasswordHistory(&states.PasswordHistory{Generated: map[string]string{"old": ""}}, review.Plan)
		if err := review.Blocked(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheOldNameReturnsToANewPasswordInAdditiveModeToo(t *testing.T) {
	renamed := candidate(t, "pgpillar: {users: {new: {renamed_from: app, password: plain}}}")
	renamed.Cluster.Mode = states.Additive
	stored := renamed.PasswordHistory(&states.PasswordHistory{Generated: map[string]string{"app": ""}}, &states.Plan{}).after(renamed)
	if back := withApp(t, generated).PasswordHistory(stored, &states.Plan{}); !slices.Equal(back.Returning, []string{"app"}) {
		t.Errorf("the history is %+v", stored)
	}
}

func TestARenamedRoleKeepsItsSalt(t *testing.T) {
	c := candidate(t, "pgpillar: {users: {new: {renamed_from: old, password: one}}}")
	engine := &fakeEngine{salts: map[string]secret.Salt{"old": {Iterations: 5000, Bytes: []byte("sixteen bytes ..")}}}
	desired, _, err := newReleaser(t).resolve(t.Context(), c, engine.Salts, c.secretRequest(History{}))
	if err != nil {
		t.Fatal(err)
	}
	if salt := desired.Roles["new"].Password.Verifier.Salt(); string(salt.Bytes) != "sixteen bytes .." || salt.Iterations != 5000 {
		t.Errorf("the salt is %+v", salt)
	}
}
