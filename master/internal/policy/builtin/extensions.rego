package builtin.extensions

import data.builtin.lib

# Those that come with PostgreSQL, and that it lets any database's owner install.
trusted := {
	"bool_plperl", "btree_gin", "btree_gist", "citext", "cube", "dict_int", "fuzzystrmatch", "hstore", "intarray",
	"isn", "jsonb_plperl", "lo", "ltree", "pg_trgm", "pgcrypto", "plperl", "plpgsql", "pltcl", "seg", "tablefunc",
	"tcn", "tsm_system_rows", "tsm_system_time", "unaccent", "uuid-ossp",
}

allowed(name) if name in trusted

# Nearly every server needs these two for monitoring and audit.
allowed(name) if name in {"pg_stat_statements", "pgaudit"}

allowed(name) if name in data.policies["builtin.extensions"].params.allow

deny contains lib.about(rc, "it is not a trusted extension, and not on the allow list") if {
	some rc in lib.present
	rc.type == "extension"
	not allowed(rc.name)
}
