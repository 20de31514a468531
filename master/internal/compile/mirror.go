package compile

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/pgpillar/pgpillar/states"
)

// Mirrored is a role together with the memberships that only the role at their other end declares.
type Mirrored struct {
	// After is as in Resource.
	After json.RawMessage
	// MemberOf and Members are the names that were added.
	MemberOf, Members []string
}

// Mirror gives, by name, the roles that have such memberships. So no policy depends on the side that a membership is written on.
func (s *State) Mirror() (map[string]Mirrored, error) {
	joins, holds := map[string]map[string]states.Membership{}, map[string]map[string]states.Membership{}
	for name, role := range s.Desired.Roles {
		// A login's membership of its user is not the pillar's choice.
		if role.Ensure == states.Absent || role.LoginOf != "" {
			continue
		}
		for group, options := range role.MemberOf {
			if _, both := s.Desired.Roles[group].Members[name]; !both {
				putIn(holds, group, name, options)
			}
		}
		for member, options := range role.Members {
			if _, both := s.Desired.Roles[member].MemberOf[name]; !both {
				putIn(joins, member, name, options)
			}
		}
	}
	mirrored := map[string]Mirrored{}
	for name, role := range s.Desired.Roles {
		if role.Ensure == states.Absent || joins[name] == nil && holds[name] == nil {
			continue
		}
		role.MemberOf, role.Members = maps.Collect(maps.All(role.MemberOf)), maps.Collect(maps.All(role.Members))
		maps.Copy(role.MemberOf, joins[name])
		maps.Copy(role.Members, holds[name])
		after, err := json.Marshal(viewRole(role, s.Passwords[name]))
		if err != nil {
			return nil, err
		}
		mirrored[name] = Mirrored{after, slices.Sorted(maps.Keys(joins[name])), slices.Sorted(maps.Keys(holds[name]))}
	}
	return mirrored, nil
}
