# A member can SET ROLE to each group above it, and so use even the attributes that it does not inherit.
package builtin.role_memberships

import data.builtin.lib
import data.builtin.superuser

predefined := {
	"pg_read_all_data", "pg_write_all_data",
	"pg_read_server_files", "pg_write_server_files", "pg_execute_server_program",
}

# Each is [member, group].
declared contains [rc.name, group] if {
	some rc in lib.roles
	some group in rc.change.after.member_of
}

declared contains [member, rc.name] if {
	some rc in lib.roles
	some member in rc.change.after.members
}

# What the server gives an unmanaged role passes to those who join it, and is not that role's own fault.
on_server contains [rc.name, group] if {
	some rc in lib.roles
	some group in rc.reach.roles
}

by_group := object.union_n([{group: {member: true}} | some [member, group] in (declared | on_server)])

members := {group: object.keys(below) | some group, below in by_group}

# Each is [role, description].
powers contains [name, name] if some name in predefined

powers contains [rc.name, sprintf("%s, which has %s", [rc.name, attribute])] if {
	some rc in lib.roles
	some attribute in lib.attributes
	has(rc, attribute)
}

powers contains [name, sprintf("%s, which has %s", [name, right])] if {
	some [rc, right] in superuser.grants
	some name in rc.change.after.to
}

powers contains [name, sprintf("%s, which reads password verifiers for PgBouncer", [name])] if some name in lib.auth_users

has(rc, attribute) if rc.change.after[attribute] == true

has(rc, attribute) if upper(attribute) in rc.reach.attributes

# A predefined role can be a member without being declared.
resource(name) := lib.roles[name] if {
	lib.roles[name]
} else := {"address": sprintf("group.%s", [name]), "type": "group", "name": name}

deny contains lib.about(resource(member), sprintf("its memberships lead to %s", [power])) if {
	some [role, power] in powers
	holders := graph.reachable(members, {role})
	count(holders) > 0
	some [member, group] in declared
	holders[group]
}
