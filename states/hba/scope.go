package hba

import (
	"iter"
	"slices"
)

// Scope is what a login can connect to, if the rules let it.
type Scope struct {
	Databases []string `json:"databases,omitempty"`
	// Physical is for a login with REPLICATION.
	Physical bool `json:"physical,omitempty"`
}

func (s Server) canHappen(route Route, scope Scope) bool {
	return (s.SSL || !route.TLS) && (scope.Physical || !route.Physical)
}

// Decisions yields one for every kind of connection that the login can make. Many are the same.
func (s Server) Decisions(login Login, scope Scope) iter.Seq[Decision] {
	return func(yield func(Decision) bool) {
		rules := Side{s.Rules, login}.concerning()
		hosts := rules.hosts()
		for route := range rules.routes(scope.Databases) {
			for _, host := range hosts {
				if s.canHappen(route, scope) && !yield(rules.decide(login, route, onlyHost(host))) {
					return
				}
			}
		}
	}
}

// Deciding lists, in the file's order, the lines that decide some connection of the login. It leaves out the rejects that no
// other line follows, because they change nothing.
func (s Server) Deciding(login Login, scope Scope) (lines []Decision) {
	byPlace := map[string]Decision{}
	seen := map[Decision]bool{}
	for decision := range s.Decisions(login, scope) {
		if decision.Rule == nil || seen[decision] {
			continue
		}
		seen[decision] = true
		if place := decision.Rule.Place(); byPlace[place].Verdict != Unknown {
			byPlace[place] = decision
		}
	}
	for _, rule := range s.Rules {
		if decision, decides := byPlace[rule.Place()]; decides && !slices.Contains(lines, decision) {
			lines = append(lines, decision)
		}
	}
	for len(lines) > 0 && lines[len(lines)-1].Verdict == Refused {
		lines = lines[:len(lines)-1]
	}
	return lines
}
