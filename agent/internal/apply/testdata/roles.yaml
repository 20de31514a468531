every attribute is set at creation:
  state:
    roles:
      app: {login: true, superuser: true, createdb: true, createrole: true, replication: true, bypassrls: true, inherit: false,
            connection_limit: 0, valid_until: "2040-01-01T09:00:00+09:00", comment: "it's a \\ test"}
  check: |
    (SELECT rolcanlogin AND rolsuper AND rolcreatedb AND rolcreaterole AND rolreplication AND rolbypassrls AND NOT rolinherit AND rolconnlimit = 0 AND rolvaliduntil = '2040-01-01Z' FROM pg_roles WHERE rolname = 'app')
    shobj_description('app'::regrole, 'pg_authid') = 'it''s a \ test'

omitted attributes return to their defaults and the comment stays:
  setup: ALTER ROLE ro LOGIN CREATEDB NOINHERIT CONNECTION LIMIT 5 VALID UNTIL '-infinity'; COMMENT ON ROLE ro IS 'kept'; ALTER ROLE rw VALID UNTIL 'infinity';
  never: NOSUPERUSER|"rw"
  check: |
    (SELECT NOT rolcanlogin AND NOT rolcreatedb AND rolinherit AND rolconnlimit = -1 AND rolvaliduntil = 'infinity' FROM pg_roles WHERE rolname = 'ro')
    shobj_description('ro'::regrole, 'pg_authid') = 'kept'

names stay text:
  state:
    roles: {"a\"; DROP ROLE mid; --": {login: true, member_of: {"Мария'\n": {}}}, "Мария'\n": {}, PUBLIC: {}}
    databases: {"d'\"b": {schemas: {"s\"*": {owner: PUBLIC}}}}
    grants: {g: {to: [PUBLIC, "Мария'\n"], database: "d'\"b", schemas: ["s\"*"], access: read}}
  check: |
    to_regrole('mid') IS NOT NULL AND pg_has_role('a"; DROP ROLE mid; --', E'Мария''\n', 'member')

settings are exact whatever their case or form:
  setup: |
    ALTER ROLE ro SET work_mem = '1GB'; ALTER ROLE ro SET timezone = 'UTC'; ALTER ROLE ro SET "App.Tenant" = 'a';
    ALTER ROLE ro IN DATABASE postgres SET work_mem = '2GB'; ALTER ROLE rw SET search_path = 'a, b';
  state:
    roles:
      ro: {settings: {timezone: [UTC], app.tenant: ["b'\\"], datestyle: [ISO, DMY]}, settings_in: {t: {search_path: []}}}
      rw: {settings: {search_path: ["a, b"]}}
      own: {settings: {search_path: [$user, 'A "b", c', user]}}
  never: (?i)timezone
  check: |
    (SELECT rolconfig @> ARRAY['App.Tenant=b''\', 'DateStyle=ISO, DMY', 'TimeZone=UTC'] AND cardinality(rolconfig) = 3 FROM pg_roles WHERE rolname = 'ro')
    (SELECT rolconfig = ARRAY['search_path=a, b'] FROM pg_roles WHERE rolname = 'rw')
    (SELECT rolconfig = ARRAY['search_path="$user", "A ""b"", c", "user"'] FROM pg_roles WHERE rolname = 'own')
    (SELECT array_agg(setconfig[1]) = ARRAY['search_path=""'] FROM pg_db_role_setting WHERE setdatabase <> 0)

a bad setting stops nothing else:
  state:
    roles: {ro: {settings: {no_such_thing: [x], work_mem: [lots], statement_timeout: [1s]}}, app: {member_of: {ro: {}}}}
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}}
  problems: (?s)group.ro.*no_such_thing.*42704.*work_mem.*22023
  check: |
    has_table_privilege('app', 's.t', 'select') AND (SELECT rolconfig = '{statement_timeout=1s}' FROM pg_roles WHERE rolname = 'ro')

an unmanaged role only gains what is declared:
  setup: ALTER ROLE mid LOGIN CREATEDB; ALTER ROLE mid SET work_mem = '1GB'; GRANT rw TO mid; GRANT INSERT ON s.t TO mid;
  state:
    roles: {mid: {ensure: unmanaged, connection_limit: 4, member_of: {ro: {}}}}
    grants: {g: {to: [mid], database: t, schemas: [s], privileges: {tables: [SELECT]}}}
  never: REVOKE|RESET|NO
  check: |
    pg_has_role('mid', 'ro', 'member') AND has_table_privilege('mid', 's.t', 'select') AND (SELECT rolconnlimit = 4 FROM pg_roles WHERE rolname = 'mid')

an unmanaged role is not created and holds up only its own grants:
  state:
    roles: {ghost: {ensure: unmanaged}}
    grants: {g: {to: [ghost, ro], database: t, schemas: [s], access: read}}
  problems: ^group.ghost. it is unmanaged and does not exist.*\n$
  check: to_regrole('ghost') IS NULL AND has_table_privilege('ro', 's.t', 'select')

a role that was last unmanaged is forgotten:
  setup: ALTER ROLE mid LOGIN;
  before: {roles: {mid: {ensure: unmanaged}}}
  plans: ^$
  warns: "does not declare are left alone: mid"

a role that leaves is retired:
  before:
    roles: {app: {login: true, member_of: {rw: {}}}}
    grants: {g: {to: [app], database: t, schemas: [s], access: write}}
  check: |
    (SELECT NOT rolcanlogin FROM pg_roles WHERE rolname = 'app') AND NOT pg_has_role('app', 'rw', 'member')
    NOT has_table_privilege('app', 's.t', 'select') AND NOT has_schema_privilege('app', 's', 'usage') AND NOT EXISTS (SELECT FROM pg_default_acl)

a disabled user keeps its rights:
  setup: CREATE ROLE app LOGIN IN ROLE rw;
  state: {roles: {app: {login: true, ensure: disabled, member_of: {rw: {}}}}}
  check: (SELECT NOT rolcanlogin FROM pg_roles WHERE rolname = 'app') AND pg_has_role('app', 'rw', 'member')

no password means none:
  setup: ALTER ROLE ro PASSWORD 'x';
  state: {roles: {ro: {password: {none: true}}, rw: {password: {none: true}}}}
  never: '"rw"'
  check: (SELECT rolpassword IS NULL FROM pg_authid WHERE rolname = 'ro')

a dropped role leaves its data and what it passed on:
  setup: |
    CREATE ROLE leaver LOGIN; CREATE DATABASE o OWNER leaver; CREATE TABLE s.kept (); ALTER TABLE s.kept OWNER TO leaver;
    GRANT SELECT ON s.kept TO mid; GRANT USAGE ON LANGUAGE sql TO leaver; GRANT USAGE ON SCHEMA s TO leaver;
    GRANT SELECT, UPDATE ON s.t TO leaver WITH GRANT OPTION; GRANT INSERT ON s.t TO mid WITH GRANT OPTION; GRANT rw TO leaver WITH ADMIN OPTION;
    ALTER DEFAULT PRIVILEGES FOR ROLE leaver IN SCHEMA s GRANT SELECT ON TABLES TO ro;
    SET ROLE leaver; GRANT UPDATE ON s.t TO mid; GRANT rw TO mid; SET ROLE mid; GRANT INSERT ON s.t TO leaver; RESET ROLE;
    \c o
    CREATE TABLE public.kept (); ALTER TABLE public.kept OWNER TO leaver;
  state: {roles: {leaver: {login: true, ensure: absent, reassign_to: heir}, heir: {}}, databases: {o: {}}}
  check: |
    to_regrole('leaver') IS NULL AND has_table_privilege('mid', 's.kept', 'select') AND has_table_privilege('mid', 's.t', 'update')
    pg_has_role('mid', 'rw', 'member')
    \c o
    (SELECT relowner = 'heir'::regrole FROM pg_class WHERE relname = 'kept')

a role that owns something needs an heir:
  state: {roles: {own: {ensure: absent}}}
  problems: group.own.*reassign_to
  plans: ^$

a role is not dropped through an undeclared database:
  setup: CREATE DATABASE o OWNER ro;
  state: {roles: {ro: {ensure: absent, reassign_to: own}}}
  problems: group.ro.*"o".*does not declare
  plans: ^$

a role goes together with its database:
  setup: CREATE DATABASE o OWNER ro;
  state: {roles: {ro: {ensure: absent}}, databases: {o: {ensure: absent, deletable: true}}}
  check: to_regrole('ro') IS NULL AND NOT EXISTS (SELECT FROM pg_database WHERE datname = 'o')

additive mode adds and takes nothing but what has expired:
  setup: CREATE ROLE old; CREATE ROLE gone;
  before:
    roles:
      leaver: {login: true}
      app: {login: true, createdb: true, connection_limit: 9, settings: {work_mem: [1GB]}, member_of: {rw: {}, own: {}}}
    grants:
      lease: {to: [ro], database: t, schemas: [s], privileges: {tables: [DELETE, SELECT]}}
      removed: {to: [rw], database: t, schemas: [s], privileges: {tables: [INSERT]}}
  mode: additive
  state:
    roles:
      gone: {ensure: absent}
      app: {login: true, createrole: true, connection_limit: 1, member_of: {ro: {}, own: {expires: "2001-01-01T00:00:00Z"}}}
    databases: {t: {owner: own, allow_connections: false}}
    grants:
      lease: {to: [ro], database: t, schemas: [s], privileges: {tables: [DELETE, SELECT]}, expires: "2001-01-01T00:00:00Z"}
      reads: {to: [ro], database: t, schemas: [s], access: read}
      closed: {to: [public], database: t, privileges: {database: []}}
  warns: additive mode does not retire it
  check: |
    (SELECT rolcreatedb AND rolcreaterole AND rolconnlimit = 9 AND rolconfig IS NOT NULL FROM pg_roles WHERE rolname = 'app')
    pg_has_role('app', 'rw', 'member') AND pg_has_role('app', 'ro', 'member') AND NOT pg_has_role('app', 'own', 'member')
    (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'leaver') AND to_regrole('gone') IS NOT NULL
    has_table_privilege('rw', 's.t', 'insert') AND has_table_privilege('ro', 's.t', 'select') AND NOT has_table_privilege('ro', 's.t', 'delete')
    has_database_privilege('mid', 't', 'connect') AND (SELECT datdba = 10 FROM pg_database WHERE datname = 't')
