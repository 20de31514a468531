package fleet

import "github.com/pgpillar/pgpillar/master/internal/form"

// Team owns some files, names and paths in Vault.
type Team struct {
	Files, Names, Vault []string
	Champions           []string
}

func (f *Fleet) team(v form.Value) {
	var team Team
	v.Read(form.Fields{
		"files":     form.Into(&team.Files, words),
		"names":     form.Into(&team.Names, words),
		"vault":     form.Into(&team.Vault, words),
		"champions": form.Into(&team.Champions, words),
	})
	f.Teams[v.Key] = team
}
