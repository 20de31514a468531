a narrowed grant takes back the rest and leaves what came by hand:
  setup: CREATE TABLE s.u (); GRANT TRUNCATE ON s.t TO mid;
  before: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid, public], database: t, schemas: [s], access: write}}}
  state: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], objects: [t], access: read}}}
  check: |
    has_table_privilege('mid', 's.t', 'select') AND has_table_privilege('mid', 's.t', 'truncate')
    NOT has_table_privilege('mid', 's.t', 'insert') AND NOT has_table_privilege('mid', 's.u', 'select') AND NOT EXISTS (SELECT FROM pg_default_acl)

a new label takes nothing:
  before: {grants: {g: {to: [public], database: t, schemas: [s], access: read}}}
  state: {grants: {h: {to: [public], database: t, schemas: [s], access: read}}}
  plans: ^$

a grant option goes with its key and one from a hand stays:
  before:
    roles: {mid: {ensure: unmanaged}}
    grants:
      g: {to: [mid], database: t, schemas: [s], grant_option: true, privileges: {tables: [SELECT]}}
      h: {to: [mid], database: t, schemas: [s], privileges: {tables: [INSERT]}}
  between: GRANT INSERT ON s.t TO mid WITH GRANT OPTION;
  state: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], privileges: {tables: [SELECT, INSERT]}}}}
  check: |
    has_table_privilege('mid', 's.t', 'select') AND NOT has_table_privilege('mid', 's.t', 'select with grant option')
    has_table_privilege('mid', 's.t', 'insert with grant option')

a grant that is deleted before it expires ends at once:
  before: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], access: read, expires: "2999-01-01T00:00:00Z"}}}
  check: NOT has_table_privilege('mid', 's.t', 'select')

what was renamed or moved loses the grant too:
  setup: CREATE TABLE s.u (); CREATE SCHEMA away; CREATE SCHEMA old; CREATE TABLE old.x ();
  before:
    grants:
      named: {to: [public], database: t, schemas: [s], objects: [t], privileges: {tables: [INSERT]}}
      whole: {to: [public], database: t, schemas: [s, old], access: read}
  between: ALTER TABLE s.t RENAME TO v; ALTER TABLE s.u SET SCHEMA away; ALTER SCHEMA old RENAME TO new;
  state: {grants: {whole: {to: [public], database: t, schemas: [s, old], access: read}}}
  check: |
    has_table_privilege('mid', 's.v', 'select') AND NOT has_table_privilege('mid', 's.v', 'insert')
    NOT has_table_privilege('mid', 'away.u', 'select') AND NOT has_table_privilege('mid', 'new.x', 'select') AND NOT has_schema_privilege('mid', 'new', 'usage')
    NOT EXISTS (SELECT FROM pg_default_acl WHERE defaclnamespace = 'new'::regnamespace)

a preset to public only adds:
  setup: GRANT INSERT ON s.t TO PUBLIC;
  state: {grants: {g: {to: [public], database: t, schemas: [s, public], access: read}}}
  never: REVOKE .* PUBLIC
  check: has_database_privilege('mid', 't', 'temp') AND has_table_privilege('mid', 's.t', 'insert')

built-in rights that a line closed come back as they were:
  setup: |
    REVOKE TEMP ON DATABASE t FROM PUBLIC;
    CREATE FUNCTION s.open() RETURNS int RETURN 1; CREATE FUNCTION s.shut() RETURNS int RETURN 1; REVOKE EXECUTE ON FUNCTION s.shut FROM PUBLIC;
  before: {grants: {g: {to: [public], database: t, schemas: [s], privileges: {database: [], routines: []}}}}
  check: |
    has_database_privilege('mid', 't', 'connect') AND NOT has_database_privilege('mid', 't', 'temp')
    has_function_privilege('mid', 's.open()', 'execute') AND NOT has_function_privilege('mid', 's.shut()', 'execute')

built-in rights that a line gave go back as they were:
  setup: |
    REVOKE CONNECT ON DATABASE t FROM PUBLIC;
    CREATE FUNCTION s.open() RETURNS int RETURN 1; CREATE FUNCTION s.shut() RETURNS int RETURN 1; REVOKE EXECUTE ON FUNCTION s.shut FROM PUBLIC;
  before: {grants: {g: {to: [public], database: t, schemas: [s, public], access: read, privileges: {routines: [EXECUTE]}}}}
  check: |
    NOT has_database_privilege('mid', 't', 'connect') AND has_schema_privilege('mid', 'public', 'usage')
    has_function_privilege('mid', 's.open()', 'execute') AND NOT has_function_privilege('mid', 's.shut()', 'execute')

an expired grant to public leaves its built-in rights:
  before: {grants: {g: {to: [public], database: t, schemas: [s], access: read, expires: "2999-01-01T00:00:00Z"}}}
  state: {grants: {g: {to: [public], database: t, schemas: [s], access: read, expires: "2001-01-01T00:00:00Z"}}}
  check: has_database_privilege('mid', 't', 'connect') AND NOT has_table_privilege('mid', 's.t', 'select')

a new database that a line opened is closed again:
  before: {databases: {n: {}}, grants: {g: {to: [public], database: n, privileges: {database: [CONNECT]}}}}
  state: {databases: {n: {}}}
  check: NOT has_database_privilege('mid', 'n', 'connect')

an unmanaged grant is forgotten:
  before: {roles: {mid: {ensure: unmanaged}}, grants: {g: {ensure: unmanaged, to: [mid, public], database: t, schemas: [s], access: read, privileges: {database: []}}}}
  plans: ^$
  check: has_table_privilege('mid', 's.t', 'select') AND NOT has_database_privilege('mid', 't', 'temp')

a database that leaves keeps what no line gave:
  setup: CREATE DATABASE o;
  before: {databases: {o: {}}, grants: {g: {to: [ro], database: o, schemas: [public], access: read}}}
  between: |
    \c o
    CREATE TABLE public.x (); GRANT SELECT, DELETE ON public.x TO ro;
  check: |
    \c o
    NOT has_table_privilege('ro', 'public.x', 'select') AND has_table_privilege('ro', 'public.x', 'delete') AND NOT EXISTS (SELECT FROM pg_default_acl)

an unmanaged role loses the keys that are deleted:
  setup: ALTER ROLE mid CREATEROLE; ALTER ROLE mid SET lock_timeout = '1s';
  before:
    roles: {mid: {ensure: unmanaged, createdb: true, connection_limit: 4, settings: {work_mem: [1GB]}, member_of: {ro: {admin: true}, rw: {}}}}
    databases: {t: {ensure: unmanaged, settings: {work_mem: [1GB]}}}
  state: {roles: {mid: {ensure: unmanaged, member_of: {ro: {}}}}, databases: {t: {ensure: unmanaged}}}
  takes: ^$
  check: |
    (SELECT rolcreaterole AND NOT rolcreatedb AND rolconnlimit = 4 AND rolconfig = '{lock_timeout=1s}' FROM pg_roles WHERE rolname = 'mid')
    pg_has_role('mid', 'ro', 'usage') AND NOT pg_has_role('mid', 'ro', 'member with admin option') AND NOT pg_has_role('mid', 'rw', 'member')
    NOT EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase <> 0)

an unmanaged role that leaves loses what its entry gave:
  before: {roles: {mid: {ensure: unmanaged, bypassrls: true, member_of: {ro: {}}}}}
  check: NOT (SELECT rolbypassrls FROM pg_roles WHERE rolname = 'mid') AND NOT pg_has_role('mid', 'ro', 'member') AND has_schema_privilege('mid', 's', 'usage')

a role is handed over as it is:
  before: {roles: {app: {login: true, createdb: true, settings: {work_mem: [1GB]}, member_of: {ro: {}}}}}
  state: {roles: {app: {login: true, ensure: unmanaged}}}
  plans: ^$

a retired role has nothing left anywhere:
  setup: CREATE DATABASE o;
  before: {roles: {app: {login: true, createrole: true, replication: true, bypassrls: true, settings: {work_mem: [1GB]}}}}
  between: |
    GRANT app TO mid; GRANT CREATE ON DATABASE o TO app; GRANT CREATE ON TABLESPACE pg_default TO app; GRANT USAGE ON LANGUAGE sql TO app;
    \c o
    CREATE TABLE public.x (a int); GRANT SELECT, UPDATE (a) ON public.x TO app; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO app;
    ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO app; SELECT lo_create(7); GRANT SELECT ON LARGE OBJECT 7 TO app;
    CREATE FOREIGN DATA WRAPPER w; CREATE SERVER sv FOREIGN DATA WRAPPER w; GRANT USAGE ON FOREIGN SERVER sv TO app; GRANT USAGE ON FOREIGN DATA WRAPPER w TO app;
  takes: ^$
  check: |
    NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = 'app'::regrole) AND NOT pg_has_role('mid', 'app', 'member')
    (SELECT NOT (rolcanlogin OR rolcreaterole OR rolreplication OR rolbypassrls) AND rolconfig IS NULL FROM pg_roles WHERE rolname = 'app')

a retired role loses its parameters:
  since: 15
  before: {roles: {app: {}}}
  between: GRANT SET ON PARAMETER log_statement, "app.mode" TO app;
  check: NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = 'app'::regrole)

the brake counts the members of a group that loses a grant:
  before: {roles: {a: {member_of: {ro: {}}}, b: {member_of: {ro: {}}}}, grants: {g: {to: [ro], database: t, schemas: [s], access: write}}}
  state: {roles: {a: {member_of: {ro: {}}}, b: {member_of: {ro: {}}}}, grants: {g: {to: [ro], database: t, schemas: [s], access: read}}}
  brakes: "from 3 roles.*group.a, group.b, group.ro"

the brake counts attributes and limits:
  before: {roles: {a: {createdb: true}, b: {}, c: {}}}
  state: {roles: {a: {}, b: {connection_limit: 0}, c: {valid_until: "2001-01-01T00:00:00Z"}}}
  brakes: from 3 roles

the brake lets drift be repaired beside a change:
  before: {roles: {a: {}, b: {}, c: {}}}
  between: GRANT rw TO a, b, c; ALTER ROLE a CREATEDB; ALTER ROLE b CREATEDB; ALTER ROLE c CREATEDB; GRANT SELECT ON s.t TO a, b, c;
  state: {roles: {a: {}, b: {}, c: {}, d: {}}}
  brakes: ^$
  takes: ^$
  check: NOT pg_has_role('a', 'rw', 'member')
