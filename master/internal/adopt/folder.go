package adopt

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/states"
)

// notInFileNames has the dot, which separates folders in the name of an SLS.
var notInFileNames = regexp.MustCompile(`[^a-z0-9_-]+`)

// Folder writes a server's description as files by path: one for the roles, one for each database with its grants, and an init.sls that includes them.
func Folder(description states.Description) (map[string]string, error) {
	d := &draft{Description: description}
	desired, err := d.folded()
	if err != nil {
		return nil, err
	}
	grants := map[string]map[string]states.Grant{}
	for label, grant := range desired.Grants {
		if grants[grant.Database] == nil {
			grants[grant.Database] = map[string]states.Grant{}
		}
		grants[grant.Database][label] = grant
	}
	files, includes := map[string]string{}, "include:\n"
	add := func(base string, part states.Desired) {
		name := base
		for n := 2; files[name+".sls"] != ""; n++ {
			name = fmt.Sprintf("%s_%d", base, n)
		}
		files[name+".sls"], includes = "#!yaml\n"+tree(part, nil), includes+"  - ."+strings.ReplaceAll(name, "/", ".")+"\n"
	}
	add("roles", states.Desired{Roles: desired.Roles, Grants: grants[""], PgBouncer: desired.PgBouncer})
	for _, name := range slices.Sorted(maps.Keys(desired.Databases)) {
		add("databases/"+notInFileNames.ReplaceAllString(strings.ToLower(name), "_"),
			states.Desired{Databases: map[string]states.Database{name: desired.Databases[name]}, Grants: grants[name]})
	}
	files["init.sls"] = head("#!yaml", serverPreamble) + d.notes() + includes
	return files, nil
}
