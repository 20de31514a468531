a held user stays as the DBA set it, and the others are repaired:
  before: &app
    roles: {app: {login: true, connection_limit: 50, settings: {work_mem: [1MB]}, member_of: {ro: {}}}}
    grants: {g: {to: [app, rw], database: t, schemas: [s], access: read}}
  between: |
    ALTER ROLE app NOLOGIN CREATEDB CONNECTION LIMIT 5; ALTER ROLE app SET work_mem = '2MB'; ALTER ROLE app SET statement_timeout = '1s';
    REVOKE ro FROM app; GRANT own TO app; REVOKE SELECT ON s.t FROM app, rw; GRANT INSERT ON s.t TO app, rw;
  state: *app
  holds: [user.app]
  held: ^\[user.app\]$
  never: '"app"'
  warns: "user.app: it differs from the pillar, and is held until"
  check: has_table_privilege('rw', 's.t', 'select') AND NOT has_table_privilege('rw', 's.t', 'insert')

a hold on something that matches says nothing:
  before: &grant
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}}
  state: *grant
  holds: [group.ro, grant.g, database.t]
  held: ^\[\]$
  plans: ^$

a held user that was dropped is not created, and nothing fails for it:
  before: &reader
    roles: {app: {login: true, member_of: {ro: {}}}}
    grants: {g: {to: [app], database: t, schemas: [s], access: read}}
  between: DROP OWNED BY app; DROP ROLE app;
  state: *reader
  holds: [user.app]
  held: user.app
  plans: ^$

a held group keeps the members that the DBA gave it:
  before: &kim {roles: {kim: {login: true}}}
  between: GRANT rw TO kim;
  state: *kim
  holds: [group.rw]
  plans: ^$

a held grant is not given again:
  before: &reads
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}}
  between: REVOKE SELECT ON s.t FROM ro;
  state: *reads
  holds: [grant.g]
  held: grant.g
  plans: ^$

a held database keeps its limit, owner and who may connect:
  before: &database
    databases: {t: {owner: own, schemas: {s: {owner: own}}}}
    grants: {g: {to: [ro], database: t, schemas: [s], access: read}}
  between: |
    ALTER DATABASE t CONNECTION LIMIT 20; ALTER DATABASE t OWNER TO postgres; REVOKE CONNECT ON DATABASE t FROM ro; REVOKE USAGE ON SCHEMA s FROM ro;
  state: *database
  holds: [database.t, schema.t.s]
  held: ^\[database.t schema.t.s\]$
  plans: ^$

a hold delays no lock and no expiry:
  before:
    roles: {kim: {login: true, member_of: {ro: {expires: "2999-01-01T00:00:00Z"}}}}
    grants: {g: {to: [kim], database: t, schemas: [s], access: write, expires: "2999-01-01T00:00:00Z"}}
  state:
    roles: {kim: {login: true, member_of: {ro: {expires: "2020-01-01T00:00:00Z"}}}}
    grants: {g: {to: [kim], database: t, schemas: [s], access: write, expires: "2020-01-01T00:00:00Z"}}
  holds: [user.kim, group.ro, grant.g, database.t, schema.t.s]
  locks: [kim]
  check: |
    NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'kim') AND NOT pg_has_role('kim', 'ro', 'member')
    NOT has_table_privilege('kim', 's.t', 'insert') AND NOT has_schema_privilege('kim', 's', 'usage')

a hold delays no retirement and no disabling:
  before:
    roles: {kim: {login: true, createdb: true, member_of: {ro: {}}}, lee: {login: true}}
    grants: {g: {to: [kim, rw], database: t, schemas: [s], access: write}}
  state:
    roles: {lee: {login: true, ensure: disabled}}
    grants: {g: {to: [rw], database: t, schemas: [s], access: write}}
  holds: [user.kim, user.lee, group.ro, grant.g, database.t]
  check: |
    NOT EXISTS (SELECT FROM pg_roles WHERE rolname IN ('kim', 'lee') AND (rolcanlogin OR rolcreatedb))
    NOT pg_has_role('kim', 'ro', 'member') AND NOT has_table_privilege('kim', 's.t', 'insert')
