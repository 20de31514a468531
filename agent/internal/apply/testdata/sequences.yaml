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
