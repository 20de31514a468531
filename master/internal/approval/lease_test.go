package approval

import (
	"fmt"
	"strings"
	"testing"
)

func TestALeaseAcrossTeamsNeedsTheRolesChampion(t *testing.T) {
	for _, c := range []struct{ env, needs, userTeam, roleTeam, want string }{
		{"prod", "", "hr", "shop", "[champion of shop (kim or lee)]"},
		{"prod", "", NoTeam, "shop", "[champion of shop (kim or lee)]"},
		{"prod", "sre", "hr", "shop", "[sre (sam) champion of shop (kim or lee)]"},
		{"prod", "champion", "hr", "shop", "[champion of hr (kim) champion of shop (kim or lee)]"},
		{"test", "", "hr", NoTeam, "[platform as champion (pat)]"},
		{"prod", "", "shop", "shop", "[]"},
		{"prod", "", NoTeam, NoTeam, "[]"},
		{"dev", "", "hr", "shop", "[]"},
	} {
		change := Lease(c.env, strings.Fields(c.needs), c.userTeam, c.roleTeam)
		if got := fmt.Sprint(board(t, "{sre: sam, platform: pat}").Decide(change).Seats); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
