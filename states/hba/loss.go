package hba

import (
	"fmt"
	"slices"
	"strings"
)

// Loss is a line that admits one login, where another that takes over its clients is not admitted in the same way.
type Loss struct {
	Had Rule
	// Gets is what the other login meets.
	Gets Decision
	// Unsure is true if only the server can tell.
	Unsure bool
	// Database is one that is concerned, and empty for physical replication.
	Database string
	// Above is the first of the two lines.
	Above Rule
}

// Losses compares two logins. It gives at most one Loss for each line, in the file's order.
func (s Server) Losses(from, to Login, scope Scope) (losses []Loss) {
	position := func(rule Rule) int {
		return slices.IndexFunc(s.Rules, func(r Rule) bool { return r.File == rule.File && r.Line == rule.Line })
	}
	known := map[*Rule]int{}
	for d := range Compare(Side{s.Rules, from}, Side{s.Rules, to}, scope.Databases, servesSameClients) {
		if !s.canHappen(d.Route, scope) {
			continue
		}
		i, found := known[d.Before.Rule]
		if !found {
			i, known[d.Before.Rule] = len(losses), len(losses)
			losses = append(losses, Loss{*d.Before.Rule, d.After, d.Before.Verdict == Unknown || d.After.Verdict == Unknown, d.Route.Database, *d.Before.Rule})
		}
		if d.After.Rule != nil && position(*d.After.Rule) < position(losses[i].Above) {
			losses[i].Above = *d.After.Rule
		}
	}
	slices.SortFunc(losses, func(a, b Loss) int { return position(a.Had) - position(b.Had) })
	return losses
}

// servesSameClients takes it that each client has the login's password. The same method counts too, since nearly every file
// has a line such as `local all all peer`.
func servesSameClients(before, after Decision) bool {
	if before.Verdict != Admitted || after.Verdict != Admitted {
		return false
	}
	was, is := before.Rule, after.Rule
	asksMore := slices.ContainsFunc(is.Options, func(option string) bool { return !slices.Contains(was.Options, option) })
	return !asksMore && (is.Method.TakesPassword() || is.Method == Trust || is.Method == was.Method)
}

// Explain says what becomes of the login that is called to.
func (l Loss) Explain(from, to string) string {
	had := fmt.Sprintf("%s (%s)", l.Had.Place(), l.Had)
	switch gets := l.Gets.Rule; {
	case l.Unsure && l.Gets.Verdict == Unknown:
		return fmt.Sprintf("only the server can tell whether %s matches %s", gets.Place(), to)
	case l.Unsure:
		return fmt.Sprintf("only the server can tell whether %s admits %s", had, from)
	case gets == nil:
		return fmt.Sprintf("%s admits %s, and no line admits %s there", had, from, to)
	case l.Gets.Verdict == Refused:
		return fmt.Sprintf("%s admits %s, and %s rejects %s there", had, from, gets.Place(), to)
	default:
		return fmt.Sprintf("%s admits %s, and %s gets %s from %s there", had, from, to, strings.Join(append([]string{string(gets.Method)}, gets.Options...), " "), gets.Place())
	}
}

// Remedy says which line to add, so that a user and all its logins are admitted as the first login is.
func (l Loss) Remedy(user string) string {
	line := l.Had
	line.Users = []Token{{Text: "+" + user}}
	if line.Fault != "" || line.Method == Reject {
		return fmt.Sprintf("add lines for %s above %s", line.Users[0], l.Above.Place())
	}
	line.Databases = slices.Clone(line.Databases)
	for i, token := range line.Databases {
		if token.is("sameuser") && l.Database != "" {
			line.Databases[i] = Token{Text: l.Database, Quoted: slices.Contains([]string{"all", "sameuser", "samerole", "samegroup", "replication"}, l.Database)}
		}
	}
	remedy := fmt.Sprintf("add `%s` above %s", line, l.Above.Place())
	if slices.ContainsFunc(line.Options, func(option string) bool { return !strings.Contains(option, "=") }) {
		remedy += ", with the options' values of " + l.Had.Place()
	}
	return remedy
}
