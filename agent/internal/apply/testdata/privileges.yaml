all classes are exact:
  setup: |
    CREATE SEQUENCE s.q; CREATE TYPE s.mood AS ENUM (); CREATE DOMAIN s.d int; CREATE TYPE s.c AS (); CREATE TYPE s.r AS RANGE (subtype = int);
    CREATE FUNCTION s.f() RETURNS int RETURN 1;
    GRANT ALL ON DATABASE t TO ro; GRANT ALL ON SCHEMA s TO ro; GRANT ALL ON s.t, s.q TO ro; GRANT ALL (a) ON s.t TO ro;
    GRANT ALL ON TYPE s.mood, s.t TO ro; GRANT ALL ON FUNCTION s.f, pg_ls_dir(text) TO ro; GRANT SELECT ON pg_authid TO ro;
    ALTER DEFAULT PRIVILEGES FOR ROLE mid IN SCHEMA s GRANT ALL ON SEQUENCES TO ro;
  state:
    grants: {g: {to: [rw], database: t, schemas: [s], privileges: {database: [ALL], schema: [ALL], tables: [ALL], sequences: [ALL], routines: [ALL], types: [ALL]}}}
  check: |
    NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = 'ro'::regrole) AND NOT has_table_privilege('ro', 'pg_authid', 'select')
    (SELECT count(*) = 4 FROM pg_type, aclexplode(typacl) WHERE grantee = 'rw'::regrole) AND (SELECT count(*) = 4 FROM pg_default_acl)

every kind of relation and routine is reached:
  setup: |
    CREATE TABLE s.p (a int) PARTITION BY LIST (a); CREATE TABLE s.p1 PARTITION OF s.p DEFAULT; CREATE VIEW s.v AS SELECT * FROM s.t; ALTER VIEW s.v OWNER TO mid;
    CREATE MATERIALIZED VIEW s.m AS SELECT 1 x WITH NO DATA; CREATE FOREIGN DATA WRAPPER w; CREATE SERVER sv FOREIGN DATA WRAPPER w;
    CREATE FOREIGN TABLE s.f (a int) SERVER sv; CREATE PROCEDURE s.pr(a int, OUT b text) LANGUAGE sql AS 'SELECT 1::text';
    CREATE AGGREGATE s.n(*) (sfunc = int8inc, stype = int8, initcond = 0); CREATE FUNCTION s.va(VARIADIC int[], OUT x int) RETURN 1;
    CREATE AGGREGATE s.o(float8 ORDER BY anyelement) (sfunc = ordered_set_transition, stype = internal, finalfunc = percentile_disc_final, finalfunc_extra);
  state: {grants: {g: {to: [ro], database: t, schemas: [s], privileges: {tables: [SELECT], routines: [EXECUTE]}}}}
  check: |
    (SELECT count(*) = 6 FROM pg_class, aclexplode(relacl) WHERE grantee = 'ro'::regrole)
    (SELECT count(*) = 4 FROM pg_proc, aclexplode(proacl) WHERE grantee = 'ro'::regrole)

a signature picks one routine however it is spelled:
  setup: |
    CREATE TYPE s.mood AS ENUM (); CREATE PROCEDURE s.p(a int, OUT b text) LANGUAGE sql AS 'SELECT 1::text';
    SELECT format('CREATE FUNCTION s.f(%s) RETURNS int RETURN 1', a) FROM unnest(ARRAY['', 'int', 'int[]', 'text', 'numeric, float8', 's.mood', 'timestamptz', 'timestamp']) a \gexec
  state:
    grants:
      g: {to: [ro], database: t, schemas: [s], privileges: {routines: [EXECUTE]},
          objects: ["f()", "f(int4[])", "f( decimal(4,2), x double precision )", "f(mood)", "f(IN at timestamp with time zone)", "p(int)", "f(no such; type)"]}
      h: {to: [rw], database: t, schemas: [s], privileges: {routines: [EXECUTE]}, objects: [f, "p(int, text)"], except: ["f(integer)"]}
  warns: no such; type
  check: |
    (SELECT array_agg(oidvectortypes(proargtypes) ORDER BY oid) = '{integer,"","integer[]","numeric, double precision",s.mood,"timestamp with time zone"}' FROM pg_proc, aclexplode(proacl) WHERE grantee = 'ro'::regrole)
    (SELECT count(*) = 8 FROM pg_proc, aclexplode(proacl) WHERE grantee = 'rw'::regrole)

globs and exceptions set no defaults:
  setup: CREATE TABLE s.t1 (); CREATE TABLE s."t/2" (); CREATE TABLE s.t_secret (); CREATE TABLE s.u (); CREATE TABLE s."a[" ();
  state: {grants: {g: {to: [ro], database: t, schemas: ["[!p]", later], objects: ["t*", "a["], except: ["*secret"], privileges: {tables: [SELECT]}}}}
  warns: no schema .* "later"
  check: |
    (SELECT array_agg(relname::text ORDER BY relname) = '{a[,t,t/2,t1}' FROM pg_class, aclexplode(relacl) WHERE grantee = 'ro'::regrole)
    NOT EXISTS (SELECT FROM pg_default_acl)

only an exact name reaches system schemas and extension members:
  setup: CREATE EXTENSION dblink SCHEMA s;
  state:
    grants:
      wide: {to: [ro], database: t, schemas: ["*"], objects: ["*"], privileges: {routines: [EXECUTE]}}
      named: {to: [rw], database: t, schemas: [s, pg_catalog], objects: ["dblink_connect_u(text)", "pg_ls_dir(text)", now], privileges: {routines: [EXECUTE]}}
  never: '"ro"'
  check: (SELECT count(*) = 3 FROM pg_proc, aclexplode(proacl) WHERE grantee = 'rw'::regrole)

a table grant narrows to columns in one transaction:
  setup: GRANT SELECT (a), UPDATE (b) ON s.t TO ro; GRANT SELECT ON s.t TO ro; ALTER TABLE s.t ADD c int; GRANT SELECT (c) ON s.t TO ro; ALTER TABLE s.t DROP c;
  state: {grants: {g: {to: [ro], database: t, schemas: [s], columns: [a, z], access: write}}}
  warns: (?s)DELETE cannot be narrowed.*column "z"
  check: |
    has_column_privilege('ro', 's.t', 'a', 'select') AND has_column_privilege('ro', 's.t', 'a', 'insert')
    NOT has_column_privilege('ro', 's.t', 'b', 'select, update') AND NOT has_table_privilege('ro', 's.t', 'delete')

what a declared role passed on is granted anew:
  setup: |
    CREATE ROLE last; GRANT USAGE ON SCHEMA s TO ro, rw; GRANT SELECT, UPDATE ON s.t TO ro WITH GRANT OPTION;
    SET ROLE ro; GRANT SELECT ON s.t TO rw WITH GRANT OPTION; GRANT UPDATE (a) ON s.t TO mid;
    SET ROLE rw; GRANT SELECT ON s.t TO mid WITH GRANT OPTION; SET ROLE mid; GRANT SELECT ON s.t TO last;
  never: '"last"'
  check: |
    NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid IN ('ro'::regrole, 'rw'::regrole))
    has_table_privilege('mid', 's.t', 'select with grant option') AND has_column_privilege('mid', 's.t', 'a', 'update') AND has_table_privilege('last', 's.t', 'select')

a grantor that has lost its own rights still revokes:
  setup: |
    GRANT SELECT, UPDATE ON s.t TO mid WITH GRANT OPTION; SET ROLE mid; GRANT SELECT, UPDATE (a) ON s.t TO ro; RESET ROLE;
    REVOKE USAGE ON SCHEMA s FROM mid; REVOKE UPDATE ON s.t FROM mid CASCADE;
  check: |
    NOT has_any_column_privilege('ro', 's.t', 'select, update')
    NOT has_schema_privilege('mid', 's', 'usage') AND NOT has_any_column_privilege('mid', 's.t', 'update')

a revoke that does nothing is a problem:
  setup: GRANT SELECT ON s.t TO mid WITH GRANT OPTION; SET ROLE mid; GRANT SELECT ON s.t TO ro; RESET ROLE; ALTER ROLE mid SUPERUSER;
  problems: group.ro.*still differs

an owner gets back what it lacks and loses nothing:
  setup: REVOKE SELECT, DELETE ON s.t FROM own;
  state: {grants: {g: {to: [own], database: t, schemas: [s], grant_option: true, privileges: {tables: [SELECT]}}}}
  never: REVOKE|DEFAULT
  check: has_table_privilege('own', 's.t', 'select') AND has_table_privilege('own', 's.t', 'insert')

public is exact only where a grant names it:
  setup: |
    CREATE FUNCTION s.f() RETURNS int RETURN 1; CREATE FUNCTION s.g() RETURNS int RETURN 1; GRANT SELECT ON s.t TO PUBLIC; CREATE SEQUENCE s.q; GRANT ALL ON s.q TO PUBLIC;
    ALTER DEFAULT PRIVILEGES FOR ROLE mid IN SCHEMA s GRANT USAGE ON SEQUENCES TO PUBLIC;
  state:
    grants:
      g: {to: [public], database: t, schemas: [s], objects: [f], privileges: {routines: []}}
      h: {to: [public], database: t, schemas: [s], privileges: {sequences: []}}
  check: |
    NOT has_function_privilege('mid', 's.f()', 'execute') AND has_function_privilege('mid', 's.g()', 'execute') AND has_table_privilege('mid', 's.t', 'select')
    NOT has_sequence_privilege('mid', 's.q', 'usage') AND NOT EXISTS (SELECT FROM pg_default_acl) AND has_database_privilege('mid', 't', 'temp')

protected roles keep CONNECT and their grants:
  setup: CREATE ROLE rewind_user LOGIN; GRANT EXECUTE ON FUNCTION pg_ls_dir(text) TO rewind_user;
  state: {grants: {g: {to: [public], database: t, privileges: {database: []}}}}
  check: |
    has_database_privilege('rewind_user', 't', 'connect') AND NOT has_database_privilege('mid', 't', 'connect')
    has_function_privilege('rewind_user', 'pg_ls_dir(text)', 'execute')

future objects of the public schema are the database owner's:
  since: 15
  state:
    databases: {t: {owner: own}}
    grants:
      g: {to: [ro], database: t, schemas: [public], access: read}
      h: {to: [rw], database: t, schemas: [public], creators: [postgres], access: read}
  check: |
    !CREATE TABLE public.x (); SET ROLE own; CREATE TABLE public.y (); RESET ROLE
    has_table_privilege('ro', 'y', 'select') AND has_table_privilege('rw', 'x', 'select') AND NOT has_table_privilege('ro', 'x', 'select')

other rights are reported and left:
  setup: CREATE FOREIGN DATA WRAPPER w; CREATE SERVER sv FOREIGN DATA WRAPPER w; GRANT USAGE ON FOREIGN SERVER sv TO ro; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO rw;
  plans: ^$
  warns: (?s)group.ro. its rights on foreign servers.*group.rw. its database-wide default

MAINTAIN needs its version:
  until: 16
  state: {grants: {g: {to: [ro], database: t, schemas: [s], privileges: {tables: [MAINTAIN, SELECT]}}}}
  problems: PostgreSQL 17
  check: has_table_privilege('ro', 's.t', 'select')
