package approval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
)

func board(t *testing.T, approvers string) Board {
	t.Helper()
	f, err := fleet.Parse("fleet.yaml", []byte("teams: {shop: {champions: [kim, lee]}, hr: {champions: kim}, ops: }\napprovers: "+approvers))
	if err != nil {
		t.Fatal(err)
	}
	return Board{Fleet: f, Admins: []string{"admin"}}
}

func TestSeatsAreFilled(t *testing.T) {
	const groups = "{sre: [lee, sam], security: [lee], platform: [pat]}"
	list := strings.Fields
	by := func(author string) []Commit { return []Commit{{Authors: list(author)}} }
	for _, c := range []struct {
		name, approvers string
		change          Change
		want            string
	}{
		{"one person fills one seat", groups, Change{Needs: list("sre security"), Approvers: list("lee")},
			"false [sre (approved by lee) security (lee)]"},
		{"people are moved to make room", groups, Change{Needs: list("sre security"), Approvers: list("lee sam")},
			"true [sre (approved by sam) security (approved by lee)]"},
		{"a group named twice", groups, Change{Needs: list("sre sre"), Approvers: list("sam sam")},
			"false [sre (approved by sam) sre (lee or sam)]"},
		{"an author does not count", groups, Change{Needs: list("security"), Commits: by("lee"), Approvers: list("lee")},
			"false [security (nobody is eligible)]"},
		{"a champion of each team", groups, Change{Needs: list("champion"), Teams: list("shop hr"), Approvers: list("kim")},
			"false [champion of hr (approved by kim) champion of shop (kim or lee)]"},
		{"platform has no say where a champion can", groups, Change{Needs: list("champion"), Teams: list("shop"), Approvers: list("pat")},
			"false [champion of shop (kim or lee)]"},
		{"platform stands in once", groups, Change{Needs: list("champion"), Teams: []string{"hr", "ops", NoTeam}, Commits: by("kim"), Approvers: list("pat")},
			"true [platform as champion of hr and ops (approved by pat)]"},
		{"platform stands in for a champion who is needed elsewhere", groups, Change{Needs: list("champion security"), Teams: list("shop"), Commits: by("kim")},
			"false [security (lee) platform as champion of shop (pat)]"},
		{"admins stand in for a missing platform", "{}", Change{Needs: list("champion"), Approvers: list("admin")},
			"true [platform as champion (approved by admin)]"},
		{"an unknown author holds all up", groups, Change{Needs: list("sre"), Commits: []Commit{{Unattributed: "not signed"}}, Approvers: list("sam")},
			"false [sre (approved by sam)]"},
		{"who could be behind an unlisted account", groups, Change{Needs: list("sre"), Commits: []Commit{{Suspects: list("sam")}}, Approvers: list("sam")},
			"false [sre (lee)]"},
		{"each request has its own team's champion", groups, Change{Needs: list("champion sre"), Teams: list("shop hr"), Commits: []Commit{
			{Teams: list("shop"), Approvers: list("lee sam")}, {Teams: list("hr"), Approvers: list("kim lee")},
		}}, "true [sre (approved by lee and sam) champion of hr (approved by kim) champion of shop (approved by lee)]"},
		{"one request's approval does not cover another commit", groups, Change{Needs: list("sre"), Commits: []Commit{{}, {Approvers: list("sam")}}},
			"false [sre (lee or sam)]"},
		{"a seat that no commit accounts for is still needed", groups, Change{Needs: list("champion"), Teams: list("shop hr"), Commits: []Commit{
			{Teams: list("shop"), Approvers: list("lee")},
		}}, "false [champion of hr (kim) champion of shop (approved by lee)]"},
	} {
		decision := board(t, c.approvers).Decide(c.change)
		if got := fmt.Sprint(decision.Granted(), decision.Seats); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.name, got, c.want)
		}
	}
}
