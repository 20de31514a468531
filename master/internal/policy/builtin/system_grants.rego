package builtin.system_grants

import data.builtin.lib

system("information_schema")

# A glob never reaches a system schema.
system(name) if regex.match(`^pg_[^*?\[]*$`, name)

deny contains lib.about(rc, sprintf("%s is a system schema", [schema])) if {
	some rc in lib.present
	rc.type == "grant"
	some schema in rc.change.after.schemas
	system(schema)
}
