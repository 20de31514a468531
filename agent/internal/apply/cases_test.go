package apply_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/states"
)

// behaviour is one entry of testdata/*.yaml. State and Before are laid over the base.
type behaviour struct {
	// Since and Until bound the major versions.
	Since, Until  int
	Setup         string
	Before, State map[string]any
	// Between is run by hand, in database t, after Before has been applied.
	Between string
	Mode    states.Mode
	// Holds are addresses that are held under State, and Locks users that are locked. Held must match the resources that then differ.
	Holds, Locks []string
	Held         string
	// Never must match no statement, and Plans must match them all together.
	Never, Plans string
	// Problems and Warns must match the result's. Without Problems there may be none.
	Problems, Warns string
	// Takes must match what the plan takes over, and Brakes the brake's reason at a limit of 2. Either may be "^$".
	Takes, Brakes string
	// Rounds allows an apply to run more than its first plan showed.
	Rounds bool
	Check  string
}

// wipe is much quicker than a new server.
const wipe = `SET client_min_messages = error;
SELECT format('ALTER DATABASE %I IS_TEMPLATE false', datname), format('DROP DATABASE %I (FORCE)', datname)
  FROM pg_database WHERE datname !~ '^(postgres|template[01])$' \gexec
DROP SCHEMA IF EXISTS pgpillar CASCADE;
SELECT format('DROP OWNED BY %s', string_agg(quote_ident(rolname), ',')), format('DROP ROLE %s', string_agg(quote_ident(rolname), ','))
  FROM pg_roles WHERE oid >= 16384 HAVING count(*) > 0 \gexec
`

func TestBehaviours(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.yaml"))(t) {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(t *testing.T) {
			t.Parallel()
			var behaviours map[string]behaviour
			file := must(os.Open(path))(t)
			defer file.Close()
			decoder := yaml.NewDecoder(file)
			decoder.KnownFields(true)
			if err := decoder.Decode(&behaviours); err != nil {
				t.Fatal(err)
			}
			server := newBed(t)
			version := server.version()
			for name, c := range behaviours {
				if version >= c.Since && version <= cmp.Or(c.Until, version) {
					t.Run(name, func(t *testing.T) { c.try(&bed{server.Postgres, t, server.engine}) })
				}
			}
		})
	}
}

func (c behaviour) try(b *bed) {
	t := b.t
	b.SQL("postgres", wipe+fixture+c.Setup)
	if c.Before != nil {
		b.converge(release(t, string(must(yaml.Marshal(c.Before))(t))))
		b.drain()
		b.SQL("t", c.Between)
	}
	r := release(t, string(must(yaml.Marshal(c.State))(t)))
	r.Mode = cmp.Or(c.Mode, r.Mode)

	r = holding(t, locking(r, c.Locks...), c.Holds...)
	if c.Brakes != "" {
		r.BrakeLimit, r.BrakeOverride = 2, "it is meant"
	}

	xid := b.nextXID()
	plan := b.plan(r)
	if b.nextXID() != xid {
		t.Error("the plan wrote to the server")
	}
	match(t, "the plan", c.Plans, sqlOf(plan.Steps))
	match(t, "the takeovers", c.Takes, takeoversOf(plan))
	match(t, "what is held", c.Held, fmt.Sprint(plan.Held))
	match(t, "the brake", c.Brakes, plan.Brake)
	if c.Never != "" && regexp.MustCompile(c.Never).MatchString(sqlOf(plan.Steps)) {
		t.Errorf("the plan matches /%s/:\n%s", c.Never, sqlOf(plan.Steps))
	}
	var result states.Result
	if c.Problems != "" {
		result = b.apply(r)
		match(t, "the problems", c.Problems, problemsOf(result.Problems))
	} else {
		result = b.converge(r)
		b.ranAsPlanned(plan, result, c.Rounds)
	}
	match(t, "the warnings", c.Warns, strings.Join(result.Warnings, "\n"))
	if again := b.plan(r); again.Brake != "" || len(again.Takeovers) > 0 {
		t.Errorf("afterwards the brake says %q, and the takeovers are %q", again.Brake, takeoversOf(again))
	}
	b.holds(c.Check)
}

func takeoversOf(plan states.Plan) string {
	var text strings.Builder
	for _, takeover := range plan.Takeovers {
		text.WriteString(takeover.Address.String() + ": " + takeover.What + "\n")
	}
	return text.String()
}
