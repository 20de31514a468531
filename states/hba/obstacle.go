package hba

import (
	"net/netip"
	"slices"
)

// Obstacle is why some client that a line is for does not get the line's method.
type Obstacle struct {
	Line Line
	// By is the rule that decides instead. It is nil if adding the line is all that it takes.
	By *Rule
	// Unsure is true if only the server can tell whether By matches, as for a host name.
	Unsure bool
	// Closing is the catch-all reject at the end that decides instead, if there is one.
	Closing *Rule
}

// Obstacles compares the rules with the lines that are declared for one role, for a login that they are for. It gives at most one for
// each line. declared has the lines of all roles: that one group's wins over another's is the pillar's choice.
func (rules Rules) Obstacles(lines []Line, login Login, databases []string, serverHasTLS bool, declared map[Line]bool) (found []Obstacle) {
	lines = slices.SortedStableFunc(slices.Values(lines), Line.Compare)
	wanted := Side{Parse("", List{}.Edit(lines, nil).Text(), 0, nil), login}
	serves := func(want, have Decision) bool {
		if have.Verdict != Admitted {
			return false
		}
		line, shaped := lineOf(*have.Rule)
		otherGroup := shaped && declared[line] && line.Group && lines[0].Group && line.Role != lines[0].Role
		// md5 also does SCRAM, for a password that is stored that way.
		return have.Rule.Method == want.Rule.Method || have.Rule.Method == MD5 && want.Rule.Method == SCRAM || otherGroup
	}
	for difference := range Compare(wanted, Side{rules, login}, databases, serves) {
		if difference.Route.GSS || difference.Route.TLS && !serverHasTLS {
			continue
		}
		obstacle := Obstacle{Line: lines[difference.Before.Rule.Line-1], By: difference.After.Rule}
		if by := obstacle.By; by != nil && rules.closesWith(*by) {
			obstacle.By, obstacle.Closing = nil, by
		} else if by != nil {
			_, err := netip.ParsePrefix(by.Address)
			obstacle.Unsure = difference.After.Verdict == Unknown || err != nil && by.Address != "all"
		}
		switch i := slices.IndexFunc(found, func(o Obstacle) bool { return o.Line == obstacle.Line }); {
		case i < 0:
			found = append(found, obstacle)
		case found[i].Unsure && !obstacle.Unsure:
			found[i] = obstacle
		}
	}
	slices.SortStableFunc(found, func(a, b Obstacle) int { return a.Line.Compare(b.Line) })
	return found
}

// closesWith tells whether the rule is among the catch-all rejects at the end.
func (rules Rules) closesWith(rule Rule) bool {
	for _, r := range slices.Backward(rules) {
		if !r.rejectsEveryone() {
			break
		}
		if r.File == rule.File && r.Line == rule.Line {
			return true
		}
	}
	return false
}

// DecidesAlike tells whether the same line decides every connection of the login under both sets of rules, or both refuse it.
func DecidesAlike(before, after Rules, login Login, databases []string) bool {
	same := func(a, b Decision) bool { return a.Verdict == b.Verdict && a.Rule.String() == b.Rule.String() }
	for _, sides := range [][2]Rules{{before, after}, {after, before}} {
		for range Compare(Side{sides[0], login}, Side{sides[1], login}, databases, same) {
			return false
		}
	}
	return true
}
