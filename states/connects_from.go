package states

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pgpillar/pgpillar/states/hba"
)

// These stand for a database and a member that no line names.
const (
	anyDatabase = "\x00database"
	anyMember   = "\x00member"
)

const (
	hbaTopic = "pg_hba: "
	// hbaComment starts the SQL of a step on pg_hba, so that a plan's SQL stays valid.
	hbaComment = "-- " + hbaTopic
)

// OnHBA tells whether the step changes a line of pg_hba, and runs no SQL.
func (s Step) OnHBA() bool { return strings.HasPrefix(s.SQL, hbaComment) }

// OnHBA tells whether the problem is with pg_hba, and not with the role itself.
func (p Problem) OnHBA() bool { return strings.HasPrefix(p.Message, hbaTopic) }

func (c *checker) connectsFrom(address Address, sources []hba.Source) {
	for _, source := range sources {
		err := cmp.Or(source.Check(), hba.CheckName(address.Name))
		c.require(err == nil, address, "connects_from: %v", err)
	}
}

// UsesHBA tells whether any role has connects_from.
func (d Desired) UsesHBA() bool {
	for _, role := range d.Roles {
		if len(role.ConnectsFrom) > 0 {
			return true
		}
	}
	return false
}

// HBALines lists the lines that connects_from stands for.
func (d Desired) HBALines() []hba.Line { return inOrder(d.hbaLines()) }

// hbaLines gives the lines of each role that has some. A login has those of its user.
func (d Desired) hbaLines() map[string][]hba.Line {
	lines, replicating := map[string][]hba.Line{}, sync.OnceValue(d.replicating)
	for name, role := range d.Roles {
		user := d.Roles[cmp.Or(role.LoginOf, name)]
		if role.Ensure == Absent || user.Ensure == Absent || user.Ensure == Disabled {
			continue
		}
		for _, source := range user.ConnectsFrom {
			line := hba.Line{Role: name, Group: !role.Login, Source: source}
			lines[name] = append(lines[name], line)
			if line.Replication = orDefault(user.Replication, false) || line.Group && replicating()[name]; line.Replication {
				lines[name] = append(lines[name], line)
			}
		}
	}
	return lines
}

// replicating has the users with REPLICATION, and the groups that the pillar puts them in.
func (d Desired) replicating() map[string]bool {
	var users []string
	for name, role := range d.Roles {
		if role.Login && orDefault(role.Replication, false) {
			users = append(users, name)
		}
	}
	groupsOf := map[string][]string{}
	for _, m := range d.declaredMemberships() {
		groupsOf[m.Member] = append(groupsOf[m.Member], m.Group)
	}
	return reachable(groupsOf, nil, users...)
}

func inOrder(lines map[string][]hba.Line) []hba.Line {
	return slices.SortedStableFunc(slices.Values(slices.Concat(slices.Collect(maps.Values(lines))...)), hba.Line.Compare)
}

func lineAddress(line hba.Line) Address { return Role{Login: !line.Group}.Address(line.Role) }

// hbaObstacles judges each role's lines in the databases that it owns or has a grant in, also through its groups.
// So a line that somebody wrote for just those databases is enough.
func (d Desired) hbaObstacles(lines map[string][]hba.Line, server hba.Server, groupsOf map[string][]string) (found []hba.Obstacle) {
	databasesOf := map[string][]string{}
	for name, database := range d.Databases {
		databasesOf[database.Owner] = append(databasesOf[database.Owner], name)
	}
	for _, grant := range d.Grants {
		for _, role := range grant.To {
			if grant.Database != "" {
				databasesOf[role] = append(databasesOf[role], grant.Database)
			}
		}
	}
	declared := hba.SetOf(inOrder(lines))
	for _, name := range sortedKeys(lines) {
		login := hba.Login{Name: name, Groups: reachable(groupsOf, nil, name)}
		if lines[name][0].Group {
			login.Name = anyMember
		}
		var databases []string
		for role := range login.Groups {
			databases = append(databases, databasesOf[role]...)
		}
		if len(databases) == 0 {
			databases = []string{anyDatabase}
		}
		found = append(found, server.Rules.Obstacles(lines[name], login, Union(databases), server.SSL, declared)...)
	}
	return found
}

// explainObstacle takes why the line cannot be written, if that is so.
func explainObstacle(o hba.Obstacle, manual string) string {
	if o.By == nil {
		var where string
		if o.Closing != nil {
			where = fmt.Sprintf(" above %s:%d", path.Base(o.Closing.File), o.Closing.Line)
		}
		return fmt.Sprintf("%sadd the line `%s` by hand%s, because %s", hbaTopic, o.Line, where, manual)
	}
	verb, fix := "decides", "change or remove that line"
	if o.Unsure {
		verb = "may decide"
	}
	if manual != "" {
		fix = "add it by hand, ahead of that line"
	}
	return fmt.Sprintf("%s%s:%d, `%s`, %s for clients of `%s`; %s", hbaTopic, path.Base(o.By.File), o.By.Line, o.By, verb, o.Line, fix)
}

func explainStale(line hba.Line, manual string) string {
	return fmt.Sprintf("%sremove the line `%s` by hand, because %s", hbaTopic, line, manual)
}

// unusableLines gives a problem for each role with a line that the server cannot serve.
func unusableLines(lines map[string][]hba.Line, server hba.Server) (problems []Problem) {
	for _, name := range sortedKeys(lines) {
		if i := slices.IndexFunc(lines[name], func(l hba.Line) bool { return server.CannotServe(l.Source) != "" }); i >= 0 {
			line := lines[name][i]
			problems = append(problems, Problem{Address: lineAddress(line), Message: fmt.Sprintf("%sno client can use `%s`, because %s", hbaTopic, line, server.CannotServe(line.Source))})
		}
	}
	return problems
}

// FailedLine is a line that was taken back, or must be.
type FailedLine struct {
	Line hba.Line `json:"line"`
	// Removal is true if it was its removal that failed.
	Removal bool   `json:"removal,omitempty"`
	Why     string `json:"why"`
}

// BrokenLines lists those of pgpillar's lines that keep the server from loading its file.
func BrokenLines(server hba.Server) (broken []FailedLine) {
	file := server.List()
	for _, rule := range server.Invalid {
		if line, marked := file.LineAt(rule.Line - 1); marked && rule.File == server.File {
			broken = append(broken, FailedLine{Line: line, Why: "the server cannot load it (" + rule.Fault + ")"})
		}
	}
	return broken
}

// MemberHBA is what a member that does not write knows of its own pg_hba.
type MemberHBA struct {
	Server hba.Server
	// GroupsOf has every role, with the roles that it is a direct member of.
	GroupsOf map[string][]string
	Mode     Mode
	Orders   Orders
	Now      time.Time
	// Manual says why a line that is missing here must be added by hand.
	Manual string
}

// Check says how the member's rules differ from what is declared. It leaves out the roles that are held, or that do not exist yet.
func (m MemberHBA) Check(desired Desired) (problems []Problem) {
	lines, holds := desired.hbaLines(), newHolds(desired, Options{Orders: m.Orders, Now: m.Now})
	wanted := hba.SetOf(inOrder(lines))
	if doubt := m.Server.Doubt(); doubt != "" {
		return []Problem{{Address: databaseAddress(LedgerDatabase), Message: hbaTopic + doubt}}
	}
	maps.DeleteFunc(lines, func(name string, own []hba.Line) bool {
		return !has(m.GroupsOf)(name) || holds.holdBack(lineAddress(own[0]))
	})
	problems = unusableLines(lines, m.Server)
	for _, obstacle := range desired.hbaObstacles(lines, m.Server, m.GroupsOf) {
		if !obstacle.Unsure {
			problems = append(problems, Problem{Address: lineAddress(obstacle.Line), Message: explainObstacle(obstacle, m.Manual)})
		}
	}
	for _, line := range m.Server.List().Marked() {
		if !wanted[line] && m.Mode != Additive && !holds.holdBack(lineAddress(line)) {
			problems = append(problems, Problem{Address: lineAddress(line), Message: explainStale(line, m.Manual)})
		}
	}
	return problems
}

// describeHBA declares pgpillar's lines. A role whose LOGIN does not fit its line, such as an idle login, is left unmanaged.
func (d *describer) describeHBA(lines []hba.Line) {
	for _, line := range lines {
		role, described := d.Roles[line.Role]
		if !described || line.Check() != nil {
			d.note("the pg_hba line `%s` is left out, so a plan removes it.", line)
			continue
		}
		if !slices.Contains(role.ConnectsFrom, line.Source) {
			role.ConnectsFrom = append(role.ConnectsFrom, line.Source)
			slices.SortFunc(role.ConnectsFrom, hba.Source.Compare)
		}
		fits := role.Login != line.Group
		role.Login = !line.Group
		if d.Roles[line.Role] = role; !fits {
			d.unmanage(line.Role, "its LOGIN attribute does not fit its pg_hba line")
		}
	}
}
