# PgBouncer's auth user reads the verifiers of every team's users, so it is the platform's alone.
package builtin.pgbouncer

import data.builtin.lib

deny contains lib.about(rc, message) if {
	some rc in lib.present
	rc.type == "pgbouncer"
	some source in rc.sources
	message := sprintf("it reads every team's password verifiers, so team %s cannot set it in %s; move it to a file of no team", [source.team, source.file])
}

deny contains lib.about(rc, message) if {
	some name in lib.auth_users
	rc := lib.roles[name]
	message := sprintf("as PgBouncer's auth user it reads every team's password verifiers, so it cannot belong to team %s; choose another name", [rc.team])
}

# Code that runs as its owner could call the lookup function.
deny contains lib.about(rc, message) if {
	some name in lib.auth_users
	some rc in input.resource_changes
	some key in {"owner", "reassign_to"}
	rc.change.after[key] == name
	message := sprintf("%s names %s, which is PgBouncer's auth user and must own nothing; name another role", [key, name])
}
