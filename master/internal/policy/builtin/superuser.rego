# The settings and privileges that are as strong as a superuser's.
package builtin.superuser

import data.builtin.lib

# Those whose context is superuser or superuser-backend in any of PostgreSQL 14 to 18, or in Debian's builds.
core := {
	"allow_in_place_tablespaces", "allow_system_table_mods", "backtrace_functions", "commit_delay",
	"compute_query_id", "deadlock_timeout", "debug_discard_caches", "dynamic_library_path", "event_triggers",
	"extension_control_path", "extension_destdir", "ignore_checksum_failure", "jit_debugging_support", "jit_dump_bitcode",
	"jit_profiling_support", "lc_messages", "lo_compat_privileges", "log_connections", "log_disconnections",
	"log_duration", "log_error_verbosity", "log_executor_stats", "log_lock_failures", "log_lock_waits",
	"log_min_duration_sample", "log_min_duration_statement", "log_min_error_statement", "log_min_messages",
	"log_parameter_max_length", "log_parser_stats", "log_planner_stats", "log_replication_commands",
	"log_statement", "log_statement_sample_rate", "log_statement_stats", "log_temp_files",
	"log_transaction_sample_rate", "max_stack_depth", "output_plugin_libraries", "session_preload_libraries",
	"session_replication_role", "temp_file_limit", "track_activities", "track_cost_delay_timing", "track_counts",
	"track_functions", "track_io_timing", "track_wal_io_timing", "update_process_title", "wal_compression",
	"wal_consistency_checking", "wal_init_zero", "wal_recycle", "zero_damaged_pages",
}

# Modules that watch sessions, or run code in them.
modules := ["auto_explain.", "pg_stat_statements.", "pgaudit.", "plperl.on_", "plperlu.", "pltcl.", "pltclu.", "postgis.gdal_"]

setting(name) if name in core

setting(name) if strings.any_prefix_match(name, modules)

default allow := []

allow := data.policies["builtin.superuser_grants"].params.allow

# Only its module knows who may set a parameter with a dot.
guarded(name) if contains(name, ".")

guarded(name) if setting(name)

allowed_parameter(name) if name == lower(allow[_])

trusted_wrapper("postgres_fdw")

trusted_wrapper(name) if {
	name in allow
	not regex.match(`[*?\[]`, name)
}

# named(grant, class, privilege) holds the objects on which a grant gives that privilege.
named(grant, class, privilege) := {name |
	some given in grant.privileges[class]
	given in {privilege, "all"}
	some name in grant.objects
}

rights(grant) := union({
	{sprintf("ALTER SYSTEM on %s", [name]) | some name in named(grant, "parameters", "alter system")},
	{sprintf("SET on %s", [name]) | some name in named(grant, "parameters", "set"); guarded(name); not allowed_parameter(name)},
	{sprintf("USAGE on the foreign data wrapper %s", [name]) | some name in named(grant, "foreign_data_wrappers", "usage"); not trusted_wrapper(name)},
})

# Each is [grant, description].
grants contains [rc, right] if {
	some rc in lib.present
	rc.type == "grant"
	some class in {"parameters", "foreign_data_wrappers"}
	rc.change.after.privileges[class]
	some right in rights(rc.change.after)
}
