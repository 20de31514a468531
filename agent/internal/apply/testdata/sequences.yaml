# What random sequences of pillars have found, each cut down to a small case.

the parts of an exception are closed though the glob matches them too:
  setup: |
    CREATE TABLE s.audit (id serial, year int) PARTITION BY LIST (year); CREATE TABLE s.audit_2040 PARTITION OF s.audit DEFAULT;
    GRANT SELECT ON s.audit_2040, s.audit_id_seq TO mid; GRANT DELETE ON s.audit_2040 TO mid;
  state: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], except: ["audit*"], access: read}}}
  check: |
    NOT has_table_privilege('mid', 's.audit_2040', 'select') AND NOT has_sequence_privilege('mid', 's.audit_id_seq', 'select')
    has_table_privilege('mid', 's.t', 'select') AND has_table_privilege('mid', 's.audit_2040', 'delete')

public is not exact on an unsecured partition in another schema:
  setup: |
    CREATE TABLE s.p (a int) PARTITION BY LIST (a); ALTER TABLE s.p ENABLE ROW LEVEL SECURITY;
    CREATE SCHEMA away; CREATE TABLE away.part PARTITION OF s.p DEFAULT; GRANT SELECT, INSERT ON away.part TO PUBLIC;
  state: {grants: {g: {to: [public], database: t, schemas: [s], privileges: {tables: [SELECT]}}}}
  check: NOT has_table_privilege('mid', 'away.part', 'select') AND has_table_privilege('mid', 'away.part', 'insert')

what was renamed or moved loses the grant when its database leaves:
  setup: |
    CREATE DATABASE o;
    \c o
    CREATE SCHEMA s; CREATE SCHEMA away; CREATE TABLE s.x (); CREATE TABLE s.y ();
  before:
    databases: {o: {}}
    grants:
      named: {to: [rw], database: o, schemas: [s], objects: [x], access: write}
      whole: {to: [ro], database: o, schemas: [s], access: read}
  between: |
    \c o
    ALTER TABLE s.x RENAME TO z; ALTER TABLE s.y SET SCHEMA away; GRANT DELETE ON away.y TO ro;
  check: |
    \c o
    NOT has_table_privilege('rw', 's.z', 'insert') AND NOT has_table_privilege('ro', 'away.y', 'select')
    has_table_privilege('ro', 'away.y', 'delete')

what was renamed loses the grant when its recipient becomes unmanaged:
  before: {grants: {g: {to: [ro], database: t, schemas: [s], objects: [t], access: read}}}
  between: ALTER TABLE s.t RENAME TO v;
  state: {roles: {ro: {ensure: unmanaged}}}
  check: NOT has_table_privilege('ro', 's.v', 'select')

an unmanaged role loses the partitions in the plan that takes its bypassrls:
  setup: |
    CREATE TABLE s.p (a int) PARTITION BY LIST (a); ALTER TABLE s.p ENABLE ROW LEVEL SECURITY; CREATE TABLE s.part PARTITION OF s.p DEFAULT;
  before: {roles: {mid: {ensure: unmanaged, bypassrls: true}}, grants: {g: {to: [mid], database: t, schemas: [s], access: read}}}
  state: {roles: {mid: {ensure: unmanaged}}, grants: {g: {to: [mid], database: t, schemas: [s], access: write}}}
  plans: REVOKE SELECT ON TABLE "s"."part"
  never: GRANT .*"part"
  check: has_table_privilege('mid', 's.p', 'insert') AND NOT has_table_privilege('mid', 's.part', 'select, insert')

a bypassrls role gets no partition while a membership is turned round:
  setup: |
    CREATE TABLE s.p (a int) PARTITION BY LIST (a); ALTER TABLE s.p ENABLE ROW LEVEL SECURITY; CREATE TABLE s.part PARTITION OF s.p DEFAULT;
    GRANT rw TO ro;
  state: {roles: {ro: {bypassrls: true, members: {rw: {}}}}, grants: {g: {to: [ro], database: t, schemas: [s], access: read}}}
  never: GRANT .*"part"
  check: has_table_privilege('rw', 's.p', 'select') AND NOT has_table_privilege('rw', 's.part', 'select')

an excepted table stays out when another takes its name, and so does a partition that is detached:
  setup: |
    CREATE TABLE s.salaries (id serial); CREATE TABLE s.log (a int) PARTITION BY LIST (a); CREATE TABLE s.log1 PARTITION OF s.log DEFAULT;
    CREATE TABLE s.staging_1 ();
  before: &excepting
    grants: {g: {to: [ro], database: t, schemas: [s], access: read, except: [salaries, log, "staging_*"]}}
  between: |
    ALTER TABLE s.salaries RENAME TO salaries_old; CREATE TABLE s.salaries (); ALTER TABLE s.log DETACH PARTITION s.log1;
    ALTER TABLE s.staging_1 RENAME TO loaded;
  state: *excepting
  plans: ^GRANT SELECT ON TABLE "s"."loaded" TO "ro"\n$
  warns: '"salaries_old" was left out by "salaries"'

a named partition or child gets the sequence of its parent's serial column:
  setup: CREATE TABLE s.par (id serial); CREATE TABLE s.ch () INHERITS (s.par);
  state: {grants: {g: {to: [rw], database: t, schemas: [s], access: write, objects: [ch]}}}
  check: |
    NOT has_table_privilege('rw', 's.par', 'select')
    !SET ROLE rw; INSERT INTO s.ch DEFAULT VALUES

a lock follows a role that is renamed, in the pillar too:
  before: {roles: {kim: {login: true}}}
  between: ALTER ROLE kim RENAME TO kim2;
  state: {roles: {kim2: {login: true}}}
  locks: [kim]
  warns: locked under its earlier name
  check: NOT (SELECT rolcanlogin FROM pg_roles WHERE rolname = 'kim2')

closing a database counts for the brake whoever could connect:
  before:
    roles: &three {a: {login: true, member_of: {ro: {}}}, b: {login: true, member_of: {ro: {}}}, c: {login: true, member_of: {ro: {}}}}
    grants: &connect {g: {to: [ro], database: t, privileges: {database: [CONNECT]}}}
  state: {roles: *three, grants: *connect, databases: {t: {connection_limit: 0}}}
  brakes: takes access from 5 roles

a misspelt schema gets a suggestion:
  state: {grants: {g: {to: [ro], database: t, schemas: [ss], access: read}}}
  warns: did you mean "s"
