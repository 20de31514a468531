package access

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/states"
)

// fact is a digest of the smallest thing that a commit can add to a pillar. Digests are stored, so they must never change.
type fact [8]byte

func factOf(parts ...string) fact {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fact(sum[:])
}

func roleFact(name string, role states.Role) fact {
	return factOf("role", name, fmt.Sprint(role.Login), string(role.Ensure))
}

func superuserFact(role string) fact { return factOf("superuser", role) }

// ownerFact has no schema for the database's own owner.
func ownerFact(database, schema, owner string) fact { return factOf("owner", database, schema, owner) }

// membershipFacts are that there is one, and its terms.
func membershipFacts(member, group string, m states.Membership) (exists, terms fact) {
	option := func(value *bool) string {
		if value == nil {
			return ""
		}
		return fmt.Sprint(*value)
	}
	return factOf("member", member, group), factOf("member", member, group, fmt.Sprint(m.Admin), option(m.Inherit), option(m.Set), fmt.Sprint(m.Expires.Unix()))
}

// The parts of a grant. A right dates from the newest of the parts that it takes, so that
// a grant has as many facts as it has names, and adding one leaves the others alone.
const (
	partTerms     = "terms"
	partGrantee   = "to"
	partPrivilege = "privilege"
	partSchema    = "schema"
	partObject    = "object"
	partColumn    = "column"
)

func grantFact(name string, g states.Grant, part, value string) fact {
	return factOf("grant", name, g.Database, part, value)
}

func grantTerms(g states.Grant) string {
	return fmt.Sprintf("%q %d", slices.Sorted(slices.Values(g.Except)), g.Expires.Unix())
}

// orAll stands for the list that a grant omits.
func orAll(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// memberships gives all that are declared, by member and group.
func memberships(desired states.Desired) map[[2]string]states.Membership {
	all := map[[2]string]states.Membership{}
	for name, role := range desired.Roles {
		for group, m := range role.MemberOf {
			all[[2]string{name, group}] = m
		}
		for member, m := range role.Members {
			all[[2]string{member, name}] = m
		}
	}
	return all
}

// declaredFact is a fact that a release declares.
type declaredFact struct {
	fact
	// by is the resource that declares it.
	by states.Address
	// already is true if the server had it before the release.
	already bool
	// amends is the fact that this one only details. No statement need follow from such a change.
	amends fact
}

// plannedWork is what a plan does, or cannot do yet, for each resource.
type plannedWork struct {
	sql      map[states.Address][]string
	deferred map[string]bool
}

func workOf(plan states.Plan) plannedWork {
	w := plannedWork{map[states.Address][]string{}, map[string]bool{}}
	for _, step := range plan.Steps {
		if step.Effect != states.Removes {
			w.sql[step.Address] = append(w.sql[step.Address], step.SQL)
		}
	}
	for _, problem := range plan.Problems {
		w.deferred[problem.Address.String()] = true
	}
	for _, warning := range plan.Warnings {
		if address, _, _ := strings.Cut(warning, ": "); strings.HasSuffix(warning, "once one appears") {
			w.deferred[address] = true
		}
	}
	return w
}

// leavesUnchanged tells whether no statement for a resource has one of the phrases.
func (w plannedWork) leavesUnchanged(address states.Address, phrases ...string) bool {
	return !w.deferred[address.String()] && !slices.ContainsFunc(w.sql[address], func(sql string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(sql, phrase) })
	})
}

// ownedAddress is that of a schema or, without one, of its database.
func ownedAddress(database, schema string) states.Address {
	if schema == "" {
		return states.Address{Type: states.TypeDatabase, Name: database}
	}
	return states.Address{Type: states.TypeSchema, Database: database, Name: schema}
}

func declaredFacts(desired states.Desired, plan states.Plan) (all []declaredFact) {
	w := workOf(plan)
	for name, role := range desired.Roles {
		address := role.Address(name)
		all = append(all, declaredFact{fact: roleFact(name, role), by: address, already: w.leavesUnchanged(address, "CREATE ROLE ", " LOGIN", " NOLOGIN")})
		if role.Superuser != nil && *role.Superuser {
			all = append(all, declaredFact{fact: superuserFact(name), by: address, already: w.leavesUnchanged(address, " SUPERUSER")})
		}
	}
	for pair, m := range memberships(desired) {
		exists, terms := membershipFacts(pair[0], pair[1], m)
		grant := "GRANT " + quote(pair[1]) + " TO " + quote(pair[0])
		already := w.leavesUnchanged(desired.Roles[pair[0]].Address(pair[0]), grant) && w.leavesUnchanged(desired.Roles[pair[1]].Address(pair[1]), grant)
		by := desired.Roles[pair[1]].Address(pair[1])
		if _, own := desired.Roles[pair[0]].MemberOf[pair[1]]; own {
			by = desired.Roles[pair[0]].Address(pair[0])
		}
		all = append(all, declaredFact{fact: exists, by: by, already: already}, declaredFact{terms, by, already, exists})
	}
	owned := func(database, schema, owner string) {
		if owner != "" {
			by := ownedAddress(database, schema)
			all = append(all, declaredFact{fact: ownerFact(database, schema, owner), by: by, already: w.leavesUnchanged(by, "CREATE ", " OWNER TO ")})
		}
	}
	for name, database := range desired.Databases {
		owned(name, "", database.Owner)
		for inner, schema := range database.Schemas {
			owned(name, inner, schema.Owner)
		}
	}
	for name, grant := range desired.Grants {
		all = append(all, declaredGrantFacts(name, grant, w)...)
	}
	return all
}

func declaredGrantFacts(name string, g states.Grant, w plannedWork) []declaredFact {
	address, exists := states.Address{Type: states.TypeGrant, Name: name}, grantFact(name, g, "", "")
	// The other parts of a new grant come with its grantees, which tell what was so already.
	all := []declaredFact{{fact: exists, by: address, already: true}}
	add := func(part string, values ...string) {
		for _, value := range values {
			all = append(all, declaredFact{grantFact(name, g, part, value), address, true, exists})
		}
	}
	for _, grantee := range g.To {
		spelled := cmp.Or(map[string]string{states.Public: "PUBLIC"}[grantee], quote(grantee))
		all = append(all, declaredFact{fact: grantFact(name, g, partGrantee, grantee), by: address, already: w.leavesUnchanged(address, " TO "+spelled, ", "+spelled)})
	}
	for _, privilege := range states.ClassTables.Privileges() {
		if g.OnTables(privilege) {
			add(partPrivilege, string(privilege))
		}
	}
	add(partTerms, grantTerms(g))
	add(partSchema, g.Schemas...)
	add(partObject, orAll(g.Objects)...)
	add(partColumn, orAll(g.Columns)...)
	return all
}
