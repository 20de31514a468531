package compile

import (
	"strings"
	"sync"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/schematest"
)

var validator = sync.OnceValue(func() func(string) error { return schematest.Validator(Schema()) })

// validated takes what stands under the pgpillar key.
func validated(body string) error {
	return validator()("pgpillar:\n  " + strings.ReplaceAll(body, "\n", "\n  "))
}

// wantInSchema is called for every valid pillar of these tests, so that the schema cannot fall behind a reader.
func wantInSchema(t *testing.T, body string) {
	t.Helper()
	if err := validated(body); err != nil {
		t.Errorf("the schema refuses a valid pillar; does a reader use Node.Text where it needs Value.Is?\n%s\n%v", body, err)
	}
}

func TestSchemaTakesEverySpelling(t *testing.T) {
	const base = "groups: {r: }\ndatabases: {d: }\n"
	for _, body := range []string{
		`users: {u: {ensure: PRESENT, createdb: "Yes", inherit: "off", connection_limit: "5", comment: 1.10, valid_until: infinity}}`,
		"users: {a: {password: false}, b: {password: 1234}, c: {password: {external: k}}, d: {password: " + verifier + "}}",
		"users: {u: {password: {generate: true, rotate_every: 30 D, grace: 1h30m}}}",
		"users: {a: , b: [], c: {member_of: {}, settings: []}, d: {settings: {jit: off, work_mem: 64, search_path: [a, 1]}}}",
		base + "users: {a: {member_of: r}, b: {member_of: {r: }}, c: {member_of: [{r: {admin: yes}}]}}",
		base + "grants: {g: {to: r, database: d, schemas: s, privileges: {database: [Temp], tables: ALL PRIVILEGES, types: }}}",
	} {
		valid(t, body)
	}
}

func TestSchemaTakesAFileThatIsOnlyAPart(t *testing.T) {
	for _, text := range []string{
		"",
		"pgpillar:",
		"include: [a, {b: {key: c}}]\nusers: {root: {shell: sh}}",
		"pgpillar: {grants: {g: {expires: 2030-01-01}}}",
		"pgpillar: {users: {u: {createdb: , ensure: , password: {rotate_every: 30d}}}}",
		`pgpillar: {users: {"{{ name }}": {ensure: "{{ state }}", connection_limit: "{{ n }}", "{{ key }}": true}}}`,
		// An editor sees an empty map in a template without quotes.
		"pgpillar: {users: {u: {connection_limit: {}}}}",
	} {
		if err := validator()(text); err != nil {
			t.Errorf("%s\n%v", text, err)
		}
	}
}

func TestSchemaRefusesTypicalMistakes(t *testing.T) {
	for body, want := range map[string]string{
		"user: {}":                                         "'user' not allowed",
		"users: [a, b]":                                    "/pgpillar/users'",
		"users: {u: {memberof: r}}":                        "'memberof' not allowed",
		"users: {u: {ensure: gone}}":                       "/u/ensure'",
		"users: {u: {createdb: maybe}}":                    "/u/createdb'",
		"users: {u: {connection_limit: -2}}":               "/u/connection_limit'",
		"users: {u: {comment: [a]}}":                       "/u/comment'",
		"users: {u: {password: true}}":                     "/u/password'",
		"users: {u: {password: {valt: a}}}":                "'valt' not allowed",
		"users: {u: {password: {grace: 30}}}":              "/password/grace'",
		"users: {u: {member_of: [{r: {admn: true}}]}}":     "'admn' not allowed",
		"databases: {d: {ensure: disabled}}":               "/d/ensure'",
		"databases: {d: {schemas: {s: {ownr: r}}}}":        "'ownr' not allowed",
		"grants: {g: {access: reed}}":                      "/g/access'",
		"grants: {g: {privileges: [select]}}":              "/g/privileges'",
		"grants: {g: {privileges: {table: select}}}":       "'table' not allowed",
		"grants: {g: {privileges: {tables: [all, temp]}}}": "/tables/1'",
	} {
		if err := validated(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
