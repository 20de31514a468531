package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

func userAddress(name string) states.Address {
	return states.Address{Type: states.TypeUser, Name: name}
}

func taking(what string, unsure bool) states.Plan {
	return states.Plan{Takeovers: []states.Takeover{{Address: userAddress("app"), What: what, Unsure: unsure}}}
}

func reviewOf(t *testing.T, plan states.Plan) *Review {
	t.Helper()
	return &Review{ReviewInput: ReviewInput{Candidate: candidate(t, "pgpillar: {users: {app: {password: one}}}"), Rules: &Rules{}}, Plan: &plan}
}

func TestAnAdoptionLiftsItsOwnBlockAndNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Review)
		// want has a part of each reason, in order.
		want []string
	}{
		"a takeover": {func(*Review) {}, []string{"never managed: user.app (LOGIN); declare what is there"}},
		"a clone": {
			func(r *Review) { r.Plan.CloneOf = "prod" },
			[]string{`this server's ledger belongs to cluster "prod", not "dev"; check the target and the connection`, "user.app (LOGIN)"},
		},
		"adopted":        {func(r *Review) { r.Adopt, r.Plan.CloneOf = "why", "prod" }, nil},
		"observed":       {func(r *Review) { r.Cluster.Mode, r.Plan.CloneOf = states.Observe, "prod" }, nil},
		"additive":       {func(r *Review) { r.Cluster.Mode = states.Additive }, []string{"user.app"}},
		"only unsure":    {func(r *Review) { r.Plan.Takeovers[0].Unsure = true }, nil},
		"no brake":       {func(r *Review) { r.Adopt, r.Plan.Brake = "why", "many" }, []string{"the brake holds", "together with --brake"}},
		"only the brake": {func(r *Review) { r.BrakeOverride, r.Plan.Brake = "why", "many" }, []string{"user.app", "together with --adopt"}},
		"both":           {func(r *Review) { r.Adopt, r.BrakeOverride, r.Plan.Brake = "why", "why", "many" }, nil},
		"no approval":    {func(r *Review) { r.Adopt, r.Waits = "why", []string{"waiting for sre"} }, []string{"follows at once", "waiting for sre"}},
		"no policy": {
			func(r *Review) {
				r.Adopt, r.Findings = "why", []protocol.Finding{{Policy: "mine", Level: protocol.HardMandatory}}
			},
			[]string{"mine", "follows at once"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			review := reviewOf(t, taking("LOGIN", false))
			test.change(review)
			if err := review.Blocked(); !slices.EqualFunc(Lines(err), test.want, strings.Contains) || IsWaiting(err) {
				t.Errorf("got %q, want %q", Lines(err), test.want)
			}
		})
	}
}

func TestALongListOfTakeoversIsAbridgedButAdoptedWhole(t *testing.T) {
	var plan states.Plan
	for user := range 40 {
		for database := range 9 {
			plan.Takeovers = append(plan.Takeovers, states.Takeover{Address: userAddress(fmt.Sprint("u", user)), What: fmt.Sprint("SELECT in d", database)})
		}
	}
	review := reviewOf(t, plan)
	if text := review.Blocked().Error(); !strings.Contains(text, "SELECT in d4 and 4 more) and 35 more;") || strings.Contains(text, "u5") {
		t.Errorf("the block says %s", text)
	}
	if adoption := review.adoption(); len(adoption.Addresses) != 40 || !strings.HasSuffix(adoption.String(), "user.u38, user.u39") {
		t.Errorf("the adoption is of %s", adoption)
	}
}

func TestAnUnsureTakeoverIsSettledOnceNothingElseBlocks(t *testing.T) {
	for name, test := range map[string]struct {
		resolved        states.Plan
		brake, adopt    string
		blocked, adopts bool
	}{
		"the password is right":          {},
		"it is right, and adopted":       {adopt: "why"},
		"it differs":                     {resolved: taking("its password", false), blocked: true},
		"the server cannot compare it":   {resolved: taking("its password", true), blocked: true},
		"it differs, and is adopted":     {resolved: taking("its password", false), adopt: "why", adopts: true},
		"the brake holds, so none is in": {brake: "many", blocked: true},
	} {
		t.Run(name, func(t *testing.T) {
			review, engine := reviewOf(t, taking("its password", true)), &fakeEngine{plan: test.resolved}
			review.Plan.Brake, review.Adopt = test.brake, test.adopt
			release, err := newReleaser(t).Prepare(t.Context(), review, engine)
			if IsBlocked(err) != test.blocked || test.blocked != (release.Cluster == "") || strings.Contains(toJSON(t, release), `"adopt"`) != test.adopts {
				t.Errorf("got %v and the adoption %+v", err, release.Adopt)
			}
			if test.brake != "" && len(engine.planned) > 0 {
				t.Error("the server got verifiers for a blocked release")
			}
			if test.brake == "" && (len(engine.planned) != 1 || engine.planned[0].Desired.Roles["app"].Password.Verifier.IsZero()) {
				t.Errorf("the server planned %d releases, and should have planned one with its verifier", len(engine.planned))
			}
		})
	}
}

func TestAPlanThatReadsNoSecretOnlyWarnsOfAnUnsureTakeover(t *testing.T) {
	engine := &fakeEngine{}
	outcome := newReleaser(t).Show(t.Context(), reviewOf(t, taking("its password", true)), engine, false)
	if len(outcome.Blocks)+len(engine.planned) > 0 || !strings.Contains(outcome.Warnings[0], "user.app (perhaps its password)") {
		t.Errorf("the outcome is %+v", outcome)
	}
}

func TestOnlyAnOperatorsDeliveryRecreatesOrTakesALedgerOver(t *testing.T) {
	shop := []states.Address{{Type: states.TypeDatabase, Name: "shop"}}
	for _, recreate := range []bool{false, true} {
		review := reviewOf(t, states.Plan{CloneOf: "prod", Recreates: shop})
		review.Adopt, review.Recreate = "why", recreate
		release, err := newReleaser(t).Prepare(t.Context(), review, &fakeEngine{})
		if diff := cmp.Diff(bundle.Adoption{Reason: "why", CloneOf: "prod"}, release.Adopt); err != nil || diff != "" || slices.Equal(release.Recreate, shop) != recreate {
			t.Errorf("the release recreates %v: %v\n%s", release.Recreate, err, diff)
		}
		if text := toJSON(t, release.Unattended()); strings.Contains(text, "adopt") || strings.Contains(text, "recreate") {
			t.Errorf("what is kept has a key that it does not use: %s", text)
		}
	}
}

func TestNoLeaseIsGivenOnAServerThatWaitsForAnAdoption(t *testing.T) {
	for _, test := range []struct {
		plan    states.Plan
		blocked bool
	}{{states.Plan{CloneOf: "prod"}, true}, {taking("LOGIN", false), true}, {taking("its password", true), false}} {
		if err := reviewOf(t, test.plan).Beyond(reviewOf(t, test.plan)); IsBlocked(err) != test.blocked {
			t.Errorf("%+v gives %v", test.plan, err)
		}
	}
}
