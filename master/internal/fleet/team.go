package fleet

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pgpillar/pgpillar/master/internal/form"
	"github.com/pgpillar/pgpillar/states"
)

const wildcards = `*?[{\`

// Team owns some files and names. Its paths in Vault concern only the policies, which read them from Data.
type Team struct {
	Champions []string

	files, names []string
}

func (f *Fleet) team(v form.Value) {
	var team Team
	v.Read(form.Fields{
		"files":     form.Into(&team.files, form.List(fileGlob)),
		"names":     form.Into(&team.names, form.List(f.nameGlob)),
		"vault":     func(v form.Value) { form.List(glob)(v) },
		"champions": func(v form.Value) { team.Champions = f.readApprovers(v, Champion) },
	})
	if v.Key == "" {
		v.Errorf("the name is empty")
	}
	f.Teams[v.Key] = team
	for _, text := range team.names {
		f.nameGlobs[text] = v.Key
	}
}

func glob(v form.Value) string {
	text := v.Word()
	if !doublestar.ValidatePattern(text) {
		v.Errorf("%q is not a valid glob; close its brackets", text)
	}
	return text
}

// fileGlob also takes the spellings of CODEOWNERS: /teams/shop/ is teams/shop.
func fileGlob(v form.Value) string {
	if strings.Contains(v.Node.Text, `\`) {
		v.Errorf("write the path with / between its folders")
	}
	return strings.TrimPrefix(path.Clean("/"+glob(v)), "/")
}

func (f *Fleet) nameGlob(v form.Value) string {
	text := glob(v)
	if other, taken := f.nameGlobs[text]; taken {
		v.Errorf("%q also belongs to team %q; a name has one owner", text, other)
	}
	return text
}

// TeamsOf lists the teams that own any of the files.
func (f *Fleet) TeamsOf(files ...string) (teams []string) {
	for name, team := range f.Teams {
		if slices.ContainsFunc(files, team.ownsFile) {
			teams = append(teams, name)
		}
	}
	slices.Sort(teams)
	return teams
}

func (t Team) ownsFile(file string) bool {
	return slices.ContainsFunc(t.files, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(path.Join(glob, "**"), file)
	})
}

// NameOwner is the team that a role or a database belongs to, or "". Of several
// patterns that match, the one that spells out the most of the name wins.
func (f *Fleet) NameOwner(name string) (owner string) {
	// In a name, a slash is a character like any other.
	flat := strings.NewReplacer("/", "\x00").Replace
	best := -1
	for _, team := range slices.Sorted(maps.Keys(f.Teams)) {
		for _, glob := range f.Teams[team].names {
			spelled := 2 * (len(glob) - strings.Count(glob, "*") - strings.Count(glob, "?"))
			if glob == name {
				spelled++
			}
			if spelled > best && doublestar.MatchUnvalidated(flat(glob), flat(name)) {
				owner, best = team, spelled
			}
		}
	}
	return owner
}

// Owner is the team that a resource belongs to, or "". A grant belongs to the owner of what it opens.
func (f *Fleet) Owner(address states.Address, desired states.Desired) string {
	if address.Type == states.TypeGrant {
		return f.grantOwner(desired.Grants[address.Name])
	}
	if kind := address.Type.Kind(); kind.InDatabase() {
		if owner := f.NameOwner(address.Database); owner != "" || !kind.TeamByName {
			return owner
		}
	}
	return f.NameOwner(address.Name)
}

// grantOwner lets a team open its own schemas in a database that is nobody's, and let people connect to reach them.
func (f *Fleet) grantOwner(grant states.Grant) string {
	if grant.Database == "" {
		return ""
	}
	if owner := f.NameOwner(grant.Database); owner != "" || len(grant.Schemas) == 0 {
		return owner
	}
	onDatabase, named := grant.Privileges[states.ClassDatabase]
	if named && !slices.Equal(onDatabase, []states.Privilege{"CONNECT"}) || slices.Contains(grant.To, states.Public) && (named || grant.Access != "") {
		return ""
	}
	owner := f.NameOwner(grant.Schemas[0])
	if slices.ContainsFunc(grant.Schemas, func(schema string) bool {
		return strings.ContainsAny(schema, wildcards) || f.NameOwner(schema) != owner
	}) {
		return ""
	}
	return owner
}
