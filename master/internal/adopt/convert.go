package adopt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/master/internal/compile"
	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

const exactnessWarning = "That tool leaves alone what it is not told about, whereas pgpillar takes from a declared role or database " +
	"whatever is not declared. Read the plan before the first apply."

func newDraft() *draft {
	return &draft{passwords: map[string]value{}, Description: states.Description{Desired: states.Desired{
		Roles: map[string]states.Role{}, Databases: map[string]states.Database{}, Grants: map[string]states.Grant{},
	}}}
}

func (d *draft) notef(at form.Value, format string, args ...any) {
	d.Notes = append(d.Notes, at.Position.String()+": "+fmt.Sprintf(format, args...))
}

// read is form's Read for another tool's file, where an unknown key is noted and a null is an omission.
func (d *draft) read(v form.Value, fields form.Fields) {
	for _, entry := range v.Entries() {
		if read, known := fields[entry.Key]; !known {
			// What follows a colon or stands alone may be part of a password.
			key, _, _ := strings.Cut(entry.Key, ":")
			if entry.Empty() && key == entry.Key {
				d.notef(entry, "a key with no value is not converted.")
			} else {
				d.notef(entry, "%q is not converted.", key)
			}
		} else if !entry.Empty() {
			read(entry)
		}
	}
}

func ignore(form.Value) {}

// changeable tells whether a pillar may alter a role, and notes it if not.
func (d *draft) changeable(at form.Value, role string) bool {
	if compile.Protected(role) {
		d.notef(at, "this is left out, because %q is a protected role.", role)
	}
	return !compile.Protected(role) && role != ""
}

// inDatabase changes a database, which is unmanaged until something declares it.
func (d *draft) inDatabase(name string, change func(*states.Database)) {
	database, declared := d.Desired.Databases[name]
	if !declared {
		database.Ensure, database.Schemas, database.Extensions = states.Unmanaged, map[string]states.Schema{}, map[string]states.Extension{}
	}
	change(&database)
	d.Desired.Databases[name] = database
}

// declareReferences declares as unmanaged what the files refer to and do not define.
func (d *draft) declareReferences() {
	var roles, databases []string
	for _, role := range d.Desired.Roles {
		roles = slices.AppendSeq(slices.AppendSeq(roles, maps.Keys(role.MemberOf)), maps.Keys(role.Members))
	}
	for _, database := range d.Desired.Databases {
		roles, databases = append(roles, database.Owner), append(databases, database.Template)
		for _, schema := range database.Schemas {
			roles = append(roles, schema.Owner)
		}
	}
	for _, grant := range d.Desired.Grants {
		roles, databases = append(roles, grant.To...), append(databases, grant.Database)
	}
	for _, name := range states.Union(roles) {
		if _, declared := d.Desired.Roles[name]; !declared && name != "" && name != states.Public && !compile.Protected(name) && !strings.HasPrefix(name, "pg_") {
			d.Desired.Roles[name] = states.Role{Ensure: states.Unmanaged}
			d.Notes = append(d.Notes, fmt.Sprintf("role %q is referred to and not defined, so it is unmanaged and must exist.", name))
		}
	}
	for _, name := range databases {
		if !slices.Contains([]string{"", "template0", "template1"}, name) {
			d.inDatabase(name, func(*states.Database) {})
		}
	}
}

func vaultReference(path, key string) value {
	var v value
	v.set("vault", text(path))
	v.set("key", text(key))
	return v
}

func literally(name string) []string { return []string{states.EscapeGlob(name)} }
