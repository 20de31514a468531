package policy

import (
	"slices"
	"strings"

	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/states"
)

// Causes leaves out the findings that only follow from a name that is not the team's. Renaming that resource ends them too.
func Causes(findings []protocol.Finding) []protocol.Finding {
	const teamNames, teamAccess = builtinRoot + ".team_names", builtinRoot + ".team_access"
	misnamed := map[string]bool{}
	for _, f := range findings {
		misnamed[f.Address] = misnamed[f.Address] || f.Policy == teamNames && f.Blocks()
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f protocol.Finding) bool {
		kind, rest, _ := strings.Cut(f.Address, ".")
		database, _, _ := strings.Cut(rest, ".")
		if states.Type(kind).Kind().InDatabase() && misnamed["database."+database] {
			return f.Policy == teamNames || f.Policy == teamAccess
		}
		_, opened, _ := strings.Cut(f.Message, " gives access to ")
		opened, _, _ = strings.Cut(strings.TrimPrefix(opened, "data in "), ", which belongs to ")
		kind, name, _ := strings.Cut(opened, " ")
		return f.Policy == teamAccess && (misnamed[kind+"."+name] || kind == "role" && (misnamed["user."+name] || misnamed["group."+name]))
	})
}
