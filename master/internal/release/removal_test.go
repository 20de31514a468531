package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/states"
)

func TestOnlyWhatCannotGiveAccessIsARemoval(t *testing.T) {
	const before = `pgpillar:
  groups: {ro: {}, rw: {}}
  users:
    kim: {member_of: [ro, rw], createdb: true, connection_limit: 5, valid_until: 2990-01-01, password: {generate: true}}
    lee: {}
  databases: {d: {}}
  grants:
    writes: {to: [ro, rw], database: d, schemas: app, objects: [a, b], access: write}
    closed: {to: public, database: d, privileges: {database: []}}
`
	for _, edit := range []struct {
		old, now string
		removes  bool
	}{
		{"    lee: {}\n", "", true},
		{"lee: {}", "lee: {ensure: disabled}", true},
		{"member_of: [ro, rw]", "member_of: [ro]", true},
		{"createdb: true, ", "", true},
		{"2990", "2980", true},
		{"{generate: true}", "false", true},
		{", password: {generate: true}", "", true},
		{"to: [ro, rw]", "to: rw", true},
		{"[a, b]", "[a]", true},
		{"access: write", "access: read", true},

		{"lee: {}", "lee: {ensure: absent}", false},
		{"lee: {}", "lee: {ensure: unmanaged}", false},
		{"lee: {}", "lee: {member_of: ro}", false},
		{"connection_limit: 5, ", "", false},
		{"valid_until: 2990-01-01, ", "", false},
		{"{generate: true}", "{vault: secret/x}", false},
		{"objects: [a, b], ", "", false},
		{"    closed: {to: public, database: d, privileges: {database: []}}\n", "", false},
	} {
		diff := ReviewInput{Before: candidate(t, before), Candidate: candidate(t, strings.Replace(before, edit.old, edit.now, 1))}.Diff()
		if removes := !slices.ContainsFunc(diff.Changed, func(a states.Address) bool { return !diff.OnlyRemoves(a) }); removes != edit.removes || len(diff.Changed) == 0 {
			t.Errorf("%q to %q changes %v, and only removes: %t", edit.old, edit.now, diff.Changed, removes)
		}
	}
}
