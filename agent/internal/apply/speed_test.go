package apply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

// BenchmarkDriftCheck has 10 databases of 5 schemas of 200 tables, and 500 logins in two groups each.
func BenchmarkDriftCheck(b *testing.B) {
	server := testbed.StartPostgres(b)
	r := release(b, "{}")
	r.Desired = states.Desired{Roles: map[string]states.Role{}, Databases: map[string]states.Database{}, Grants: map[string]states.Grant{}}
	var script strings.Builder
	for i := range 10 {
		name := fmt.Sprint("d", i)
		fmt.Fprintf(&script, "CREATE ROLE %[1]s; CREATE DATABASE %[1]s OWNER %[1]s;\n\\c %[1]s\nSET ROLE %[1]s;\n", name)
		script.WriteString(`DO $$ BEGIN FOR s IN 1..5 LOOP EXECUTE format('CREATE SCHEMA s%s', s);
			FOR t IN 1..200 LOOP EXECUTE format('CREATE TABLE s%s.t%s (a int)', s, t); END LOOP; END LOOP; END $$; RESET ROLE;`)
		r.Desired.Roles[name], r.Desired.Databases[name] = states.Role{}, states.Database{Owner: name}
		for _, access := range []states.Access{states.Read, states.Write} {
			group := name + string(access)
			r.Desired.Roles[group] = states.Role{}
			r.Desired.Grants[group] = states.Grant{To: []string{group}, Database: name, Schemas: []string{"s?"}, Access: access}
		}
	}
	for i := range 500 {
		groups := map[string]states.Membership{fmt.Sprint("d", i%10, "read"): {}, fmt.Sprint("d", (i+1)%10, "write"): {}}
		r.Desired.Roles[fmt.Sprint("u", i)] = states.Role{Login: true, MemberOf: groups}
	}
	server.SQL("postgres", script.String())
	engine := must(apply.New(apply.Config{DSN: server.DSN("postgres"), Cluster: r.Cluster}))(b)

	b.ResetTimer()
	must(engine.Apply(b.Context(), r))(b)
	first := b.Elapsed()
	for b.Loop() {
		if result := must(engine.Apply(b.Context(), r))(b); len(result.Applied)+len(result.Pending)+len(result.Problems) > 0 {
			b.Fatalf("not converged: %+v", result)
		}
	}
	b.ReportMetric(float64(first.Milliseconds()), "first-ms")
}
