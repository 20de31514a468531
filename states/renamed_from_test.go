package states

import (
	"slices"
	"strings"
	"testing"
)

func TestWhichNameARenameLeavesInUse(t *testing.T) {
	for name, c := range map[string]struct {
		exist, managed, from, remembered string
		present, refusal, doubt          string
	}{
		"due":                     {exist: "old", from: "old", present: "old"},
		"done":                    {exist: "new", managed: "new", from: "old"},
		"neither":                 {from: "old", doubt: "so it is created"},
		"a typo":                  {exist: "old", managed: "old", from: "odl", present: "old", refusal: "did you mean"},
		"another leaves":          {exist: "other", managed: "other", from: "old", doubt: "so it is created"},
		"the new name is taken":   {exist: "old new", managed: "old", from: "old", present: "old", refusal: "both"},
		"both are managed":        {exist: "old new", managed: "old new", from: "old", refusal: "both"},
		"the key came too late":   {exist: "old new", managed: "new", from: "old", refusal: "both"},
		"the old name is reused":  {exist: "old new", managed: "new", from: "old", remembered: "old", doubt: "the rename is done"},
		"reverted":                {exist: "other", managed: "other", remembered: "new", present: "other", refusal: "renamed_from: other"},
		"reverted after its drop": {managed: "other", remembered: "new"},
	} {
		among := func(names string) func(string) bool {
			return func(name string) bool { return slices.Contains(strings.Fields(names), name) }
		}
		names := newNameSpace(renaming{"new": c.from}, strings.Fields(c.managed), among(c.exist), among(c.managed), func(string) string { return c.remembered })
		got := names.judge("new", c.from, Present)
		says := func(text, part string) bool { return (text == "") == (part == "") && strings.Contains(text, part) }
		if got.present != c.present || !says(got.refusal, c.refusal) || !says(got.doubt, c.doubt) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestPlansForRenames(t *testing.T) {
	const before, renamed = "roles: {ann: {login: true}}", "roles: {anna: {login: true, renamed_from: ann, connection_limit: 3}}"
	anna, ann := Address{Type: TypeUser, Name: "anna"}, []fixture{hasUser("ann")}
	const limit, rename = `ALTER ROLE "ann" CONNECTION LIMIT 3`, `ALTER ROLE "ann" RENAME TO "anna"`
	runPlans(t, map[string]planCase{
		"the rename comes last": {catalog: ann, before: before, desired: renamed, sql: []string{limit, rename}, takeovers: []Takeover{}},
		"one that has failed":   {catalog: ann, before: before, desired: renamed, options: Options{Failed: map[Address]bool{anna: true}}, sql: []string{limit}},
		"additive mode": {catalog: ann, before: before, desired: renamed, options: Options{Mode: Additive},
			problems: []string{"user.anna: additive mode does not rename it, because that takes the old name away; use enforce mode, or keep the old name"}},
		"a hold on the new name": {
			catalog: ann, before: before, desired: renamed, options: Options{Orders: Orders{Holds: []Hold{{Address: anna, Until: minute(20)}}}}, held: []Address{anna},
		},
		"a lock on the new name": {
			catalog: ann, before: before, desired: renamed, options: Options{RevokeOnly: true, Orders: Orders{Locks: []Lock{{User: "anna"}}}},
			sql: []string{`ALTER ROLE "ann" NOLOGIN`, strings.Replace(endAppsSessions, "app", "ann", 1)},
		},
		"a schema is matched by its new name, and changed under its old one": {
			catalog: []fixture{hasGroup("ro"), hasSchema("old"), hasTable("old", "t")},
			desired: "{roles: {ro: {}}, databases: {shop: {schemas: {fresh: {renamed_from: old}}}}, grants: {g: {to: [ro], database: shop, schemas: [fr*], privileges: {tables: [SELECT]}}}}",
			sql: byLine(`ALTER DEFAULT PRIVILEGES FOR ROLE "postgres" IN SCHEMA "old" GRANT SELECT ON TABLES TO "ro"
				GRANT SELECT ON TABLE "old"."t" TO "ro"
				ALTER SCHEMA "old" RENAME TO "fresh"`),
		},
	})
}
