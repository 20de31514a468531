package apply_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/pgpillar/pgpillar/agent/internal/apply"
	"github.com/pgpillar/pgpillar/pkg/audit"
	"github.com/pgpillar/pgpillar/pkg/bundle"
	"github.com/pgpillar/pgpillar/pkg/secret"
	"github.com/pgpillar/pgpillar/states"
	"github.com/pgpillar/pgpillar/test/testbed"
)

const (
	// fixture gives database t a table s.t of own's. The role mid is never declared.
	fixture = `CREATE ROLE own; CREATE ROLE ro; CREATE ROLE rw; CREATE ROLE mid; CREATE DATABASE t;
\c t
CREATE SCHEMA s AUTHORIZATION own; GRANT USAGE ON SCHEMA s TO mid;
SET ROLE own; CREATE TABLE s.t (a int, b int); RESET ROLE;
`
	base = "{roles: {own: {}, ro: {}, rw: {}}, databases: {t: {}}}"
)

// bed is a server with the fixture, and an engine on it.
type bed struct {
	*testbed.Postgres
	t      *testing.T
	engine *apply.Engine
}

func newBed(t *testing.T, settings ...string) *bed {
	t.Helper()
	b := &bed{Postgres: testbed.StartPostgres(t, settings...), t: t}
	b.SQL("postgres", fixture)
	b.configure(apply.Config{})
	return b
}

func (b *bed) configure(config apply.Config) {
	b.t.Helper()
	if config.DSN == "" {
		config.DSN = b.DSN("postgres")
	}
	config.Cluster, config.Node = "main", "node1"
	b.engine = must(apply.New(config))(b.t)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (b *bed) version() int { return must(b.engine.Probe(b.t.Context()))(b.t).Version / 10000 }

// release lays state, which is a states.Desired in YAML, over the base. An entry replaces the base's.
func release(t testing.TB, state string) bundle.Release {
	t.Helper()
	r := bundle.Release{Cluster: "main", Actor: "kim@host", Trigger: audit.ByDirect, Mode: states.Enforce, BrakeLimit: 10}
	for _, text := range []string{base, state} {
		var tree any
		if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		decoder := json.NewDecoder(bytes.NewReader(must(json.Marshal(tree))(t)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&r.Desired); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func withPassword(t testing.TB, r bundle.Release, role, password string) bundle.Release {
	t.Helper()
	verifier := must(secret.NewVerifier(secret.NewText(password), secret.Salt{Iterations: 4096, Bytes: []byte("sixteen bytes ..")}))(t)
	declared := r.Desired.Roles[role]
	declared.Password = &states.Password{Verifier: verifier}
	r.Desired.Roles[role] = declared
	return r
}

func (b *bed) plan(r bundle.Release) states.Plan {
	b.t.Helper()
	return must(b.engine.Plan(b.t.Context(), r))(b.t)
}

// adopting authorises the takeovers that the plan shows, since the fixture is there before any pillar.
func (b *bed) adopting(r bundle.Release) bundle.Release {
	b.t.Helper()
	for _, takeover := range b.plan(r).Takeovers {
		r.Adopt.Addresses = append(r.Adopt.Addresses, takeover.Address)
	}
	return r
}

// apply authorises those, and the drops.
func (b *bed) apply(r bundle.Release) states.Result {
	b.t.Helper()
	for _, step := range b.plan(r).Steps {
		if step.Destroys != (states.Object{}) {
			r.Destroy = append(r.Destroy, step.Destroys)
		}
	}
	return must(b.engine.Apply(b.t.Context(), b.adopting(r)))(b.t)
}

// converge demands a clean apply and an empty plan after it.
func (b *bed) converge(r bundle.Release) states.Result {
	b.t.Helper()
	result := b.apply(r)
	if len(result.Problems)+len(result.Pending)+len(result.Unconfirmed) > 0 {
		b.t.Fatalf("problems: %v\napplied:\n%spending:\n%s", result.Problems, sqlOf(result.Applied), sqlOf(result.Pending))
	}
	if again := b.plan(r); len(again.Steps) > 0 {
		b.t.Fatalf("the second plan is not empty:\n%s", sqlOf(again.Steps))
	}
	return result
}

func sqlOf(steps []states.Step) string {
	var text strings.Builder
	for _, step := range steps {
		text.WriteString(step.SQL + "\n")
	}
	return text.String()
}

// holds takes one condition a line. A line that starts with ! or \ is run as it is.
func (b *bed) holds(conditions string) {
	b.t.Helper()
	var script strings.Builder
	for line := range strings.Lines(conditions) {
		switch line = strings.TrimSpace(line); {
		case line == "":
		case line[0] == '\\':
			script.WriteString(line + "\n")
		case line[0] == '!':
			script.WriteString(line[1:] + ";\n")
		default:
			script.WriteString("SELECT $line$" + line + "$line$ WHERE (" + line + ") IS NOT TRUE;\n")
		}
	}
	if untrue := b.SQL("t", script.String()); untrue != "" {
		b.t.Errorf("not true:\n%s", untrue)
	}
}

func (b *bed) nextXID() string {
	return b.SQL("postgres", "SELECT pg_snapshot_xmax(pg_current_snapshot())")
}

func (b *bed) drain() (events []audit.Event) {
	b.t.Helper()
	if err := b.engine.Drain(b.t.Context(), func(_ context.Context, batch []audit.Event) error {
		events = append(events, batch...)
		return nil
	}); err != nil {
		b.t.Fatal(err)
	}
	return events
}

func only(events []audit.Event, kind audit.Type) []audit.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e audit.Event) bool { return e.Type != kind })
}

func match(t testing.TB, what, pattern, text string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s does not match /%s/:\n%s", what, pattern, text)
	}
}

func problemsOf(problems []states.Problem) string {
	var text strings.Builder
	for _, p := range problems {
		text.WriteString(p.Address.String() + ": " + p.Message + " [" + p.SQLState + "]\n")
	}
	return text.String()
}

// ranAsPlanned demands that no statement failed on the way, and unless more is allowed, that the plan was the whole story.
func (b *bed) ranAsPlanned(plan states.Plan, result states.Result, more bool) {
	b.t.Helper()
	for _, event := range b.drain() {
		if event.Data.Outcome != audit.Succeeded {
			b.t.Errorf("%s: %s: %s", event.Data.Outcome, event.Data.SQL, event.Data.Message)
		}
	}
	planned, applied := slices.Sorted(strings.Lines(sqlOf(plan.Steps))), slices.Sorted(strings.Lines(sqlOf(result.Applied)))
	if !more && !slices.Equal(planned, applied) {
		b.t.Errorf("planned:\n%sapplied:\n%s", sqlOf(plan.Steps), sqlOf(result.Applied))
	}
}

// is makes a condition that can be waited for.
func (b *bed) is(condition string) func() error {
	return func() error {
		if b.SQL("postgres", "SELECT "+condition) != "t" {
			return errors.New("not true: " + condition)
		}
		return nil
	}
}
