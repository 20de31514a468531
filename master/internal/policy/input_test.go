package policy_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func TestAMembershipLooksTheSameFromEitherSide(t *testing.T) {
	t.Parallel()
	var seen []string
	for _, sls := range []string{
		"{users: {dana: {member_of: {rw: {admin: yes}}}}, groups: {rw: }}",
		"{users: {dana: }, groups: {rw: {members: {dana: {admin: yes}}}}}",
		"{users: {dana: {member_of: {rw: {admin: yes}}}}, groups: {rw: {members: {dana: {admin: yes}}}}}",
	} {
		d, err := docket(t, plainFleet+"-- app.sls --\npgpillar: "+sls, "prod")
		if err != nil {
			t.Fatal(err)
		}
		d.Before = d.Candidate
		input, err := d.Input(t.Context(), nil)
		var view string
		for _, rc := range input.ResourceChanges {
			view += fmt.Sprintf("%s %s %s\n", rc.Name, rc.Change.Before, rc.Change.After)
		}
		if seen = append(seen, view); err != nil || view != seen[0] || strings.Count(view, `"admin":true`) != 4 {
			t.Errorf("%s gives %v and\n%swant\n%s", sls, err, view, seen[0])
		}
	}
}

func TestAnOverrideDoesNotCoverALaterMembershipFromTheOtherSide(t *testing.T) {
	t.Parallel()
	identify := func(groups string) []byte {
		d, err := docket(t, ownPolicy+"-- app.sls --\npgpillar: {users: {a: }, groups: "+groups+"}", "prod")
		if err != nil {
			t.Fatal(err)
		}
		review, err := d.Evaluate(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		return review.Identify(review.Findings[len(review.Findings)-1])
	}
	first := identify("{ro: {members: a}}")
	if !bytes.Equal(first, identify("{ro: {members: a}, rw: }")) || bytes.Equal(first, identify("{ro: {members: a}, rw: {members: a}}")) {
		t.Error("the finding on a should change with its memberships, and only with them")
	}
}

func TestATeamMayAddAnotherTeamsUserWhoHasGroupsOfItsOwn(t *testing.T) {
	t.Parallel()
	expect(t, teamFleet+"pgpillar: {groups: {shop_ro: {members: hr_app}}}\n-- hr/init.sls --\n", "prod", map[string]string{
		"pgpillar: {groups: {hr_ro: }, users: {hr_app: {member_of: hr_ro}}}":            "",
		"pgpillar: {groups: {hr_ro: }, users: {hr_app: {member_of: [hr_ro, shop_ro]}}}": "team_access user.hr_app",
	})
}

func TestInObserveModeOnlyTheRulesOnSecretsBlock(t *testing.T) {
	t.Parallel()
	observed := strings.Replace(teamFleet, "{env: prod}", "{env: prod, mode: observe}", 1)
	const wish = "pgpillar: {users: {shop_app: {superuser: yes, password: plain}}}"
	if findings := judge(t, observed+wish, "prod", nil); len(findings) != 2 || deniers(findings) != "" || !strings.Contains(findings[0].Text(), "once the cluster leaves observe") {
		t.Errorf("the findings are %v", findings)
	}
	expect(t, observed, "prod", map[string]string{"pgpillar: {users: {shop_app: {password: {vault: 'secret/{{ grains.id }}/hr_app'}}}}": "team_vault user.shop_app"})
}
