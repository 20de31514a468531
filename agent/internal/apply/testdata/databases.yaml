one run makes a database and all that is in it:
  state:
    roles: {app: {login: true, member_of: {rw: {}}, settings_in: {shop: {work_mem: [8MB]}}}}
    databases:
      shop:
        owner: own
        encoding: utf-8
        locale: C
        lc_ctype: POSIX
        locale_provider: libc
        tablespace: pg_default
        connection_limit: 7
        comment: Shop
        settings: {search_path: [sales]}
        schemas: {sales: {owner: own, comment: Sales}, public: {owner: own}}
        extensions: {earthdistance: {}, cube: {}, hstore: {schema: sales, version: "1.4"}, plpgsql: {}}
    grants:
      writes: {to: [rw], database: shop, schemas: ["*"], access: write}
      closed: {to: [public], database: shop, schemas: [public], privileges: {database: [], schema: []}}
  check: |
    has_database_privilege('app', 'shop', 'connect') AND NOT has_database_privilege('mid', 'shop', 'connect')
    \c shop
    !SET ROLE own; CREATE TABLE sales.later (id serial, tags sales.hstore); SET ROLE app; INSERT INTO sales.later DEFAULT VALUES; RESET ROLE
    (SELECT extnamespace = 'public'::regnamespace FROM pg_extension WHERE extname = 'cube') AND NOT has_schema_privilege('mid', 'public', 'usage')

a copy of a template is planned by what the template holds:
  setup: |
    CREATE DATABASE model; GRANT CREATE ON DATABASE model TO ro;
    \c model
    CREATE SCHEMA m; CREATE TABLE m.x (); GRANT INSERT ON m.x TO ro;
  state:
    databases: {copy: {template: model, schemas: {m: {}}}}
    grants: {g: {to: [ro], database: copy, schemas: [m], access: read}}
  check: |
    \c copy
    has_table_privilege('ro', 'm.x', 'select') AND NOT has_table_privilege('ro', 'm.x', 'insert')

a database is filled before it is closed:
  state: {databases: {shut: {allow_connections: false, schemas: {a: {}}}}}
  warns: allows no connections
  check: |
    (SELECT NOT datallowconn FROM pg_database WHERE datname = 'shut')
    !ALTER DATABASE shut ALLOW_CONNECTIONS true
    \c shut
    to_regnamespace('a') IS NOT NULL

a database is opened before it is filled:
  setup: CREATE DATABASE shut ALLOW_CONNECTIONS false CONNECTION LIMIT 3; ALTER DATABASE shut SET work_mem = '1GB';
  state: {databases: {shut: {schemas: {a: {}}}}}
  rounds: true
  check: |
    \c shut
    to_regnamespace('a') IS NOT NULL AND NOT EXISTS (SELECT FROM pg_db_role_setting) AND (SELECT datconnlimit = -1 FROM pg_database WHERE datname = 'shut')

an encoding cannot be changed:
  state: {databases: {t: {encoding: LATIN1, locale: posix, comment: still done}}}
  problems: ^database.t. its encoding is "UTF8".*\n$
  check: (SELECT shobj_description(oid, 'pg_database') = 'still done' FROM pg_database WHERE datname = 't')

a database that cannot be made stops only what is in it:
  state:
    roles: {ro: {settings_in: {bad: {work_mem: [8MB]}}}}
    databases: {bad: {locale: no_SUCH, schemas: {a: {}}}, good: {schemas: {a: {}}}}
    grants: {g: {to: [ro], database: bad, access: read}, h: {to: [ro], database: good, schemas: [a], access: read}}
  problems: ^database.bad.*no_SUCH.*\[42809\]\n$
  check: |
    \c good
    has_schema_privilege('ro', 'a', 'usage')

privileges are planned for the new owner:
  setup: ALTER DATABASE t OWNER TO ro; GRANT CREATE ON SCHEMA s TO rw;
  state:
    databases: {t: {owner: rw, schemas: {s: {owner: rw}}}}
    grants: {g: {to: [own, ro], database: t, schemas: [s], access: read}}
  check: |
    has_schema_privilege('own', 's', 'usage') AND NOT has_schema_privilege('own', 's', 'create') AND has_schema_privilege('rw', 's', 'create')
    NOT has_database_privilege('ro', 't', 'create') AND (SELECT bool_and(defaclrole = 'rw'::regrole) FROM pg_default_acl)

what leaves the pillar is kept and reported:
  before: {databases: {t: {schemas: {a: {}}, extensions: {hstore: {}}}, old: {}}}
  plans: ^$
  warns: (?s)database.old. left the pillar.*extension.t.hstore. left.*schema.t.a. left

what goes with its database is not said to be kept:
  before: {databases: {old: {schemas: {a: {}}}}}
  state: {databases: {old: {ensure: absent, deletable: true}}}
  plans: DROP DATABASE
  warns: ^roles that the pillar does not declare.*$

extensions go before their schema and in reverse order:
  setup: CREATE SCHEMA e; CREATE EXTENSION cube SCHEMA e; CREATE EXTENSION earthdistance SCHEMA e; ALTER DEFAULT PRIVILEGES IN SCHEMA e GRANT SELECT ON TABLES TO ro;
  state: {databases: {t: {schemas: {e: {ensure: absent}}, extensions: {cube: {ensure: absent}, earthdistance: {ensure: absent}}}}}
  check: to_regnamespace('e') IS NULL

nothing is dropped by cascade:
  setup: CREATE EXTENSION hstore SCHEMA public; ALTER TABLE s.t ADD tags hstore;
  state: {databases: {t: {schemas: {s: {ensure: absent}}, extensions: {hstore: {ensure: absent}}}}}
  problems: (?s)schema.t.s. it still holds.*extension.t.hstore.*2BP01
  check: (SELECT count(tags) = 0 FROM s.t)

an extension is updated and moved:
  setup: CREATE EXTENSION hstore VERSION '1.4' SCHEMA public;
  state: {databases: {t: {extensions: {hstore: {version: "1.7", schema: s}}}}}
  check: (SELECT extversion = '1.7' AND extnamespace = 's'::regnamespace FROM pg_extension WHERE extname = 'hstore')

what an extension cannot do is known beforehand:
  setup: CREATE EXTENSION hstore SCHEMA public;
  state: {databases: {t: {extensions: {hstore: {version: "1.4"}, nothing: {}, earthdistance: {}, citext: {version: "0"}, ltree: {schema: nowhere}}}}}
  plans: ^$
  problems: (?s)citext.*no version.*earthdistance.*requires.*hstore.*no update.*ltree.*nowhere.*nothing.*install its package

a database's owner cannot set up the session:
  setup: |
    ALTER DATABASE t OWNER TO own; SET ROLE own; CREATE VIEW s.pg_class AS SELECT 1 AS oid;
    SELECT format('ALTER DATABASE t SET %s', setting) FROM unnest(ARRAY['search_path = s, pg_catalog', 'role = own', 'statement_timeout = 1',
      'standard_conforming_strings = off', 'default_transaction_read_only = on', 'quote_all_identifiers = on', 'client_encoding = LATIN1',
      'local_preload_libraries = nothing', 'idle_in_transaction_session_timeout = 1', 'idle_session_timeout = 1']) setting \gexec
    SELECT 'ALTER DATABASE t SET transaction_timeout = 1' WHERE current_setting('transaction_timeout', true) IS NOT NULL \gexec
  state:
    databases: {t: {schemas: {я: {comment: '\'}}}}
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}}
  check: has_table_privilege('ro', 's.t', 'select') AND obj_description('я'::regnamespace) = '\'

globs do not reach the ledger:
  before: {}
  state:
    databases: {postgres: {ensure: unmanaged}}
    grants: {g: {to: [ro], database: postgres, schemas: ["*"], access: write}}
  never: pgpillar|pg_catalog|information_schema

a template is finished before it is copied:
  state:
    roles: {ro: {settings_in: {copy: {work_mem: [8MB]}}}}
    databases: {copy: {template: model, comment: Copy}, model: {allow_connections: false, extensions: {hstore: {}}}}
  rounds: true
  plans: (?s)CREATE EXTENSION.*CREATE DATABASE "copy"
  check: |
    \c copy
    to_regtype('public.hstore') IS NOT NULL

a locale is the same however it is spelled:
  setup: CREATE DATABASE l TEMPLATE template0 LOCALE 'C.utf8';
  state: {databases: {l: {locale: C.UTF-8, encoding: unicode}}}
  plans: ^$

a builtin locale is created and compared:
  since: 17
  state: {databases: {l: {locale: C.UTF-8, locale_provider: builtin}}}
  check: (SELECT datlocprovider = 'b' FROM pg_database WHERE datname = 'l')

a database is moved to its tablespace:
  setup: SET allow_in_place_tablespaces = on; DROP TABLESPACE IF EXISTS fast; CREATE TABLESPACE fast LOCATION '';
  state: {databases: {t: {tablespace: fast}}}
  check: (SELECT spcname = 'fast' FROM pg_database JOIN pg_tablespace s ON s.oid = dattablespace WHERE datname = 't')
