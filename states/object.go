package states

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/secret"
)

const (
	// Each named table takes a slot in the server's lock table until its transaction ends.
	maxBatchObjects = 500
	// maxBatchWrites keeps a transaction short where each object takes many statements.
	maxBatchWrites = 5000
)

// cohort is objects of one schema and class that take the same statements.
type cohort struct {
	clauses []clause
	objects []objectRow
}

// planObjects takes the groups of one schema and class, and the rules that name both.
func (p *planner) planObjects(s *site, schema schemaRow, groups []objectGroup, rules []*rule) {
	cohorts := p.cohorts(s, groups, rules)
	totals := map[string]int{}
	for _, c := range cohorts {
		for _, clause := range c.clauses {
			if !p.may(clause.address, schema.MayUse, "USAGE on schema %q in database %q", schema.Name, s.Name) {
				return
			}
			totals[clause.identity()] += len(c.objects)
		}
	}
	for _, c := range cohorts {
		slices.SortFunc(c.objects, compareObjects)
		size := max(1, min(maxBatchObjects, maxBatchWrites/len(c.clauses)))
		for objects := range slices.Chunk(c.objects, size) {
			p.addBatch(granting, Solitary, p.objectStatements(s, schema, groups[0].Class, cohort{c.clauses, objects}, totals)...)
		}
	}
}

// identity is equal for clauses that a plan shows as one line.
func (c clause) identity() string {
	return fmt.Sprintf("%d %q %t %q %q %q", c.verb, c.grantor, c.neutral, c.address, c.privileges, c.grantees)
}

func (p *planner) cohorts(s *site, groups []objectGroup, rules []*rule) (cohorts []*cohort) {
	byWork := map[string]*cohort{}
	for _, group := range groups {
		// Within a group, objects that the same rules cover need the same work.
		byCover := map[string]*cohort{}
		for _, object := range group.Objects {
			columns, busy := s.columnsOf(group, object), s.busy[relation{group.Schema, object.Name}]
			cover := coverKey(s, rules, group, object)
			c, known := byCover[cover]
			if apart := busy || len(columns) > 0; apart || !known {
				c = nil
				if work := p.diffObject(s, rules, group, object); len(work) > 0 {
					// A table that is locked now must not hold up those that are not.
					key := fmt.Sprint(busy, joinEach(work, clause.identity))
					if byWork[key] == nil {
						byWork[key] = &cohort{clauses: work}
						cohorts = append(cohorts, byWork[key])
					}
					c = byWork[key]
				}
				if !apart {
					byCover[cover] = c
				}
			}
			if c != nil {
				c.objects = append(c.objects, object)
			}
		}
	}
	return cohorts
}

func coverKey(s *site, rules []*rule, group objectGroup, object objectRow) string {
	var key []byte
	for i, r := range rules {
		if !r.schemaWide() && r.coversObject(s.contents, group, object) {
			key = fmt.Appendf(key, "%d ", i)
		}
	}
	return string(key)
}

func (p *planner) diffObject(s *site, rules []*rule, group objectGroup, object objectRow) []clause {
	columns, list := s.columnsOf(group, object), slices.Clone(group.ACL)
	for _, column := range columns {
		for _, e := range column.ACL {
			e.column = column.Name
			list = append(list, e)
		}
	}
	owner := p.heir(group.Owner)
	covering := keepRules(rules, func(r *rule) bool { return r.coversObject(s.contents, group, object) })
	return p.diff(s, group.Class, owner, list.transferred(group.Owner, owner), unite(covering, group.Class, columns))
}

func (p *planner) objectStatements(s *site, schema schemaRow, class Class, c cohort, totals map[string]int) (statements []Statement) {
	singular, place := strings.TrimSuffix(string(class), "s"), s.Name+"."+schema.Name
	arguments := func(o objectRow) string {
		if class == ClassRoutines {
			return "(" + o.Arguments + ")"
		}
		return ""
	}
	names := joinEach(c.objects, func(o objectRow) string { return quote(schema.Name) + "." + quote(o.Name) + arguments(o) })
	for _, clause := range c.clauses {
		label := singular + " " + place + "." + c.objects[0].Name + arguments(c.objects[0])
		if total := totals[clause.identity()]; total > 1 {
			label = thousands(total) + " " + string(class) + " in " + place
		}
		statements = append(statements, clause.statement(s.Name, clause.sql(strings.ToUpper(singular)+" "+names), label))
	}
	if class == ClassTables || class == ClassSequences {
		statements[0].Commands = append(lockRelations(names), statements[0].Commands...)
	}
	return lendUsage(s, schema, c.clauses, statements)
}

// lockRelations takes ACCESS SHARE locks. Before 18 GRANT takes none, and an
// ALTER TABLE that runs into it fails. Parsing a query locks every kind of
// relation and reads no row, whereas LOCK TABLE refuses three kinds.
func lockRelations(names string) []secret.Text {
	return []secret.Text{
		secret.NewText("PREPARE pgpillar_lock AS SELECT FROM " + names),
		secret.NewText("DEALLOCATE pgpillar_lock"),
	}
}

// lendUsage lets grantors name the objects that they must revoke on. No other session ever sees the loan.
func lendUsage(s *site, schema schemaRow, clauses []clause, statements []Statement) []Statement {
	held := schema.ACL.rights()
	mayUse := func(role string) bool {
		_, holds := held[right{grantee: role, privilege: "USAGE"}]
		return holds
	}
	for _, c := range clauses {
		if c.grantor == "" || mayUse(c.grantor) || mayUse(Public) {
			continue
		}
		held[right{grantee: c.grantor, privilege: "USAGE"}] = false
		loan := func(verb aclVerb) Statement {
			loan := clause{aclAction{verb: verb, neutral: true, address: c.address}, "USAGE", "USAGE", []string{c.grantor}}
			return loan.statement(s.Name, loan.sql("SCHEMA "+quote(schema.Name)), "schema "+s.Name+"."+schema.Name+", lent to revoke in its name,")
		}
		statements = slices.Concat([]Statement{loan(grantRight)}, statements, []Statement{loan(revokeRight)})
	}
	return statements
}
