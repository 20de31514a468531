# What the built-in rules share. They build their maps with comprehensions: a rule
# such as `m[key] contains value` takes time that grows with the square of its size.
package builtin.lib

# The resources that the pillar declares, less those that it drops. A user answers for its logins.
present contains rc if {
	some rc in input.resource_changes
	is_object(rc.change.after)
	not rc.change.after.ensure == "absent"
	not rc.change.after.login_of
}

# Those that pgpillar creates.
managed contains rc if {
	some rc in present
	not rc.change.after.ensure == "unmanaged"
}

roles := {rc.name: rc |
	some rc in present
	rc.type in {"user", "group"}
}

auth_users := {rc.change.after.auth_user |
	some rc in present
	rc.type == "pgbouncer"
}

attributes := {"superuser", "replication", "createrole", "bypassrls"}

about(rc, message) := {"address": rc.address, "msg": sprintf("%s %q: %s", [rc.type, rc.name, message])}

# In fleet.yaml one value may stand for a list, and nothing for an empty one.
as_list(value) := value if {
	is_array(value)
} else := [] if {
	value == null
} else := [value]

team_list(team, key) := as_list(object.get(data.fleet.teams, [team, key], null))

team_of(thing) := object.get(thing, "team", "")

whose("") := "no team"

whose(team) := sprintf("team %s", [team]) if team != ""

# To put a schema or a publication of its own into a database that is nobody's, a team must name that database.
only_holds_schemas(rc, source) if {
	rc.type == "database"
	not rc.team
	count(source.keys) > 0
	every key in source.keys { key in {"schemas", "publications"} }
	some other in rc.sources
	not other.team
}
