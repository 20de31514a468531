package builtin.team_vault

import data.builtin.lib

setters(rc) := {source.team |
	some source in rc.sources
	"password" in source.keys
}

own_path(team, path) if {
	some pattern in lib.team_list(team, "vault")
	filled := strings.replace_n({"{cluster}": glob.quote_meta(input.cluster.name), "{env}": glob.quote_meta(input.cluster.env)}, pattern)
	glob.match(trim(filled, "/"), ["/"], trim(path, "/"))
	not ".." in split(path, "/")
}

own_key(team, key) if {
	some pattern in lib.team_list(team, "names")
	glob.match(sprintf("%v", [pattern]), null, split(key, ":")[0])
}

deny contains lib.about(rc, sprintf("the Vault path %s is not one of team %s's; use %s", [path, team, concat(" or ", array.concat(lib.team_list(team, "vault"), ["{generate: true}"]))])) if {
	some rc in lib.present
	path := rc.change.after.password.vault
	some team in setters(rc)
	not own_path(team, path)
}

deny contains lib.about(rc, sprintf("the external pillar's key %s does not start with one of team %s's names", [key, team])) if {
	some rc in lib.present
	key := rc.change.after.password.external
	some team in setters(rc)
	not own_key(team, key)
}
