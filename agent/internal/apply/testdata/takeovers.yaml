all that an unknown role would lose is listed:
  setup: CREATE ROLE app LOGIN CREATEDB PASSWORD 'x' IN ROLE rw; ALTER ROLE app SET work_mem = '1GB'; GRANT SELECT ON s.t TO app;
  before: {}
  state: {roles: {app: {password: {none: true}}}}
  takes: |
    ^group.app: CREATEDB
    group.app: LOGIN
    group.app: SELECT on tables in t
    group.app: its membership in rw
    group.app: its password
    group.app: its setting work_mem

all that an unknown database would lose is listed:
  setup: CREATE DATABASE shop OWNER mid; ALTER DATABASE shop SET work_mem = '1GB'; GRANT CREATE ON DATABASE shop TO ro;
  before: {}
  state:
    databases: {shop: {owner: own, connection_limit: 5}}
    grants: {g: {to: [public], database: shop, privileges: {database: [TEMPORARY]}}}
  takes: |
    ^database.shop: CONNECT on database for public
    database.shop: CREATE on database for ro
    database.shop: connections, by CONNECTION LIMIT 5
    database.shop: its owner mid
    database.shop: its setting work_mem

adding takes nothing over:
  state:
    roles: {ro: {createdb: true, member_of: {rw: {}}, settings: {work_mem: [1GB]}}}
    databases: {t: {schemas: {s: {owner: own}}}, fresh: {owner: own, schemas: {public: {owner: own}}}}
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}, shut: {to: [public], database: fresh, privileges: {database: []}}}
  takes: ^$

a newly declared schema is not taken from a stranger:
  setup: CREATE SCHEMA theirs AUTHORIZATION mid;
  before: {}
  state: {databases: {t: {schemas: {theirs: {owner: own}}}}}
  takes: "^group.mid: its schema t.theirs\n$"

an owner that was changed by hand is drift:
  before: &owned {databases: {t: {owner: own, schemas: {s: {owner: own}}}}, roles: {ro: {exclusive: true}, mid: {ensure: unmanaged, createdb: false, settings: {work_mem: [1GB]}}}}
  between: ALTER DATABASE t OWNER TO mid; ALTER SCHEMA s OWNER TO mid; GRANT ro TO mid; ALTER ROLE mid CREATEDB; ALTER ROLE mid SET work_mem = '2GB';
  state: *owned
  takes: ^$
  check: NOT pg_has_role('mid', 'ro', 'member') AND (SELECT datdba = 'own'::regrole FROM pg_database WHERE datname = 't')

an unmanaged role is unknown beyond its keys:
  before: {roles: {mid: {ensure: unmanaged}}}
  state: {roles: {mid: {}}}
  takes: "^group.mid: USAGE on schema in t\n$"

a group that becomes exclusive takes from strangers:
  setup: GRANT ro TO mid;
  before: {}
  state: {roles: {ro: {exclusive: true}}}
  takes: "^group.ro: its member mid\n$"

a renamed role gets no twin and keeps its members:
  before: &team
    roles: {team: {}, kim: {member_of: {team: {}}}}
    grants: {g: {to: [team], database: t, schemas: [s], access: read}}
  between: ALTER ROLE team RENAME TO crew; GRANT DELETE ON s.t TO crew;
  state: *team
  problems: ^group.team.*renamed to "crew"[^\n]*\n$
  check: to_regrole('team') IS NULL AND has_table_privilege('kim', 's.t', 'select') AND NOT has_table_privilege('kim', 's.t', 'delete')

the pillar follows a renamed role:
  before: *team
  between: ALTER ROLE team RENAME TO crew; GRANT DELETE ON s.t TO crew;
  state:
    roles: {crew: {}, kim: {member_of: {crew: {}}}}
    grants: {g: {to: [crew], database: t, schemas: [s], access: read}}
  takes: ^$
  plans: ^REVOKE DELETE[^\n]*\n$

a renamed role is retired with its line:
  before: *team
  between: ALTER ROLE team RENAME TO crew;
  check: NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = 'crew'::regrole) AND NOT pg_has_role('kim', 'crew', 'member')

a dropped database is not created again unattended:
  before: &shop
    roles: {ro: {settings_in: {shop: {work_mem: [1GB]}}}}
    databases: {shop: {schemas: {sales: {}}}}
    grants: {g: {to: [public], database: shop, schemas: [sales], access: read}}
  between: DROP DATABASE shop;
  state: *shop
  problems: ^database.shop. it was dropped by hand[^\n]*\n$
  check: NOT EXISTS (SELECT FROM pg_database WHERE datname = 'shop')

a renamed database is left as it is:
  before: *shop
  between: ALTER DATABASE shop RENAME TO store;
  state: *shop
  problems: ^database.shop. it was renamed to "store"[^\n]*\n$
  check: has_database_privilege('mid', 'store', 'connect') AND EXISTS (SELECT FROM pg_db_role_setting WHERE setdatabase <> 0)

the pillar follows a renamed database:
  before: *shop
  between: ALTER DATABASE shop RENAME TO store;
  state: {databases: {store: {schemas: {sales: {}}}}}
  takes: ^$
  check: |
    \c store
    NOT has_database_privilege('mid', 'store', 'connect') AND NOT has_schema_privilege('mid', 'sales', 'usage')

a renamed schema gets no twin:
  before: &sales {databases: {t: {schemas: {sales: {}}}}}
  between: ALTER SCHEMA sales RENAME TO orders;
  state: *sales
  problems: ^schema.t.sales. it was renamed to "orders"
  check: to_regnamespace('sales') IS NULL

roles that share a policy are not dropped together:
  setup: CREATE ROLE a LOGIN; CREATE ROLE b; CREATE POLICY both_of_them ON s.t TO a, b USING (true);
  before: {roles: {a: {login: true}, b: {}}}
  state: {roles: {a: {login: true, ensure: absent}, b: {ensure: absent}}}
  problems: (?s)group.b.*both_of_them.*user.a.*both_of_them
  check: EXISTS (SELECT FROM pg_policy) AND NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'a')

a role leaves a policy that has another:
  setup: CREATE ROLE a; CREATE POLICY p ON s.t TO a, mid USING (true);
  state: {roles: {a: {ensure: absent}}}
  check: to_regrole('a') IS NULL AND EXISTS (SELECT FROM pg_policy)
