package compile

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/pillar"
	"github.com/pgpillar/pgpillar/states"
)

const appsKey = "apps"

// An app's roles have its name, and one of these after it.
const (
	ownerSuffix    = "_owner"
	writersSuffix  = "_rw"
	readersSuffix  = "_ro"
	loginSuffix    = "_app"
	migratorSuffix = "_migrator"
)

// app is one entry of `apps`. A faulty key has its default, so that the fault is not found again in each resource.
type app struct {
	at                  form.Value
	name, renamedFrom   string
	schemas, extensions []string
	// These are nil unless they are given.
	comment, password, connectsFrom *pillar.Node
	secret                          pillar.Secret
}

// readApps leaves out those whose names cannot be used.
func (c *compiler) readApps(section form.Value) (apps []app) {
	refuseWiping(section)
	declared := map[string]bool{}
	for _, v := range section.Entries() {
		a := c.readApp(v.As("app"))
		if declared[a.name] = true; checkAppName(a.at, a.name, a.secret.Schedule.Overlap) {
			apps = append(apps, a)
		}
	}
	claimed := map[string]pillar.Position{}
	for i, a := range apps {
		if a.renamedFrom != "" && !checkFormerApp(a, declared, claimed) {
			apps[i].renamedFrom = ""
		}
	}
	return apps
}

func (c *compiler) readApp(v form.Value) app {
	a := app{at: v, name: v.Key}
	// valid gives the node back if read finds no fault in it.
	valid := func(read func(form.Value)) func(form.Value) *pillar.Node {
		return func(v form.Value) *pillar.Node {
			faults := c.report.Faults()
			if read(v); c.report.Faults() > faults {
				return nil
			}
			return v.Node
		}
	}
	v.Read(form.Fields{
		"schemas":       form.Into(&a.schemas, narrowing(appSchema, "one schema with the app's name")),
		"extensions":    form.Into(&a.extensions, form.List(Identifier)),
		"comment":       form.Into(&a.comment, valid(func(v form.Value) { v.Text() })),
		"password":      form.Into(&a.password, valid(func(v form.Value) { a.secret = c.appPassword(v) })),
		"renamed_from":  form.Into(&a.renamedFrom, Identifier),
		connectsFromKey: form.Into(&a.connectsFrom, valid(func(v form.Value) { c.connectsFrom(v) })),
	})
	if a.schemas == nil {
		a.schemas = []string{a.name}
	}
	return a
}

func appSchema(v form.Value) string {
	switch name := Identifier(v); {
	case strings.ContainsAny(name, "*?"):
		v.Errorf("an app creates its schemas, so it takes no globs; name each one")
	case isReserved(states.Address{Type: states.TypeSchema, Name: name}):
		v.Errorf("%q is reserved for a system schema; choose another name", name)
	default:
		return name
	}
	return ""
}

func (c *compiler) appPassword(v form.Value) pillar.Secret {
	_, kept := c.readPassword(v)
	if kept.Kind == pillar.SecretGenerate && kept.Path != "" {
		v.At("vault").Errorf("the app's two users cannot share one generated secret; remove `vault`, or give each user its own password under `users`")
	}
	return kept
}

// checkAppName checks the names of all the resources at once. With overlap, each user has two logins with longer names.
func checkAppName(v form.Value, name string, overlap bool) bool {
	longest := migratorSuffix
	if overlap {
		longest = states.Logins(longest)[0]
	}
	switch most := maxNameBytes - len(longest); {
	case len(name) > most:
		v.Errorf("the name is %d bytes long, and PostgreSQL keeps only %d of a role's name with %q after it; shorten it to %d", len(name), maxNameBytes, longest, most)
	case !checkName(v, name):
	case states.PredefinedRole(name + ownerSuffix):
		v.Errorf("its roles would start with pg_, which PostgreSQL reserves; choose another name")
	case states.BuiltInDatabase(name), isReserved(states.Address{Type: states.TypeSchema, Name: name}):
		v.Errorf("PostgreSQL has its own database or schema called %q; choose another name", name)
	default:
		return true
	}
	return false
}

// checkFormerApp checks renamed_from, and adds it to claimed.
func checkFormerApp(a app, declared map[string]bool, claimed map[string]pillar.Position) bool {
	v, old := a.at.At("renamed_from"), a.renamedFrom
	first, twice := claimed[old]
	switch {
	case old == a.name:
		v.Errorf("this is the name that it has now; write the old name here, and the new one as the key")
	case declared[old]:
		v.Errorf("app %q is still declared; remove its entry, or remove this key if the rename is done and the name is in new use", old)
	case twice:
		v.Errorf("%s also claims the old name %q; it can become only one of them", first, old)
	case checkAppName(v, old, false):
		claimed[old] = v.Position
		return true
	}
	return false
}

// renamesSchema tells whether the schema with the app's name follows a rename. It does not if the app keeps the old schema.
func (a app) renamesSchema(schema string) bool {
	return schema == a.name && !slices.Contains(a.schemas, a.renamedFrom)
}
