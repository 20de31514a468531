package approval

import (
	"slices"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
)

// Lease is what a lease needs in an env that asks for needs. Only a team's own files can give access to
// its role, so outside dev a lease across teams needs the role's champion, whatever the env asks for.
func Lease(env string, needs []string, userTeam, roleTeam string) Change {
	if env == fleet.Dev || userTeam == roleTeam || slices.Contains(needs, fleet.Champion) {
		return Change{Needs: needs, Teams: []string{userTeam, roleTeam}}
	}
	return Change{Needs: append(slices.Clip(needs), fleet.Champion), Teams: []string{roleTeam}}
}
