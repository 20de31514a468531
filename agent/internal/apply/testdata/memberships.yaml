a declared role is in no other group:
  setup: GRANT mid TO ro; GRANT rw TO ro WITH ADMIN OPTION; GRANT rw TO mid;
  state: {roles: {ro: {member_of: {rw: {}, pg_monitor: {}}}, own: {members: {rw: {admin: true}}}}}
  never: REVOKE "rw"
  check: |
    NOT pg_has_role('ro', 'mid', 'member') AND pg_has_role('ro', 'pg_monitor', 'usage') AND pg_has_role('mid', 'rw', 'member')
    pg_has_role('ro', 'rw', 'usage') AND NOT pg_has_role('ro', 'rw', 'member with admin option') AND pg_has_role('rw', 'own', 'member with admin option')

an exclusive group loses undeclared members but no protected one:
  setup: CREATE ROLE replicator IN ROLE rw; GRANT rw TO mid;
  state: {roles: {rw: {exclusive: true}}}
  check: NOT pg_has_role('mid', 'rw', 'member') AND pg_has_role('replicator', 'rw', 'member')

a membership ends when it expires even for an unmanaged role:
  setup: GRANT rw TO mid;
  state:
    roles:
      mid: {ensure: unmanaged}
      rw: {members: {mid: {expires: "2001-01-01T00:00:00Z"}, ro: {expires: "2999-01-01T00:00:00Z"}, own: {expires: "2001-01-01T00:00:00Z"}}}
  check: NOT pg_has_role('mid', 'rw', 'member') AND pg_has_role('ro', 'rw', 'member') AND NOT pg_has_role('own', 'rw', 'member')

a membership can be turned round:
  setup: GRANT rw TO ro;
  state: {roles: {rw: {member_of: {ro: {}}}}}
  check: pg_has_role('rw', 'ro', 'member') AND NOT pg_has_role('ro', 'rw', 'member')

a protected role is not joined through another:
  setup: GRANT postgres TO mid;
  state: {roles: {mid: {ensure: unmanaged}, ro: {member_of: {mid: {}}}}}
  problems: protected
  check: NOT pg_has_role('ro', 'postgres', 'member')

options that the server lacks give no membership:
  until: 15
  state: {roles: {ro: {member_of: {own: {inherit: false}, rw: {inherit: true, set: true}}}}}
  problems: PostgreSQL 16
  check: NOT pg_has_role('ro', 'own', 'member') AND pg_has_role('ro', 'rw', 'member')

options change without ending the membership:
  since: 16
  setup: GRANT own TO ro; GRANT own TO rw WITH INHERIT FALSE, SET FALSE;
  state: {roles: {ro: {member_of: {own: {inherit: false}}}, rw: {member_of: {own: {set: false, admin: true}}}}}
  never: REVOKE "
  check: |
    pg_has_role('ro', 'own', 'set') AND NOT pg_has_role('ro', 'own', 'usage')
    NOT pg_has_role('rw', 'own', 'set') AND pg_has_role('rw', 'own', 'usage')

noinherit reaches existing memberships:
  setup: GRANT own TO ro;
  state: {roles: {ro: {inherit: false, member_of: {own: {}, rw: {}}}}}
  check: NOT pg_has_role('ro', 'own', 'usage') AND NOT pg_has_role('ro', 'rw', 'usage') AND pg_has_role('ro', 'rw', 'member')

what was passed on outlives the role that passed it:
  since: 16
  setup: |
    CREATE ROLE last; GRANT own TO ro WITH ADMIN OPTION; GRANT own TO rw WITH ADMIN OPTION GRANTED BY ro;
    GRANT own TO mid WITH ADMIN TRUE, SET FALSE GRANTED BY rw; GRANT own TO last GRANTED BY mid;
  state: {roles: {rw: {member_of: {own: {}}}}}
  never: '"last"'
  check: |
    NOT pg_has_role('ro', 'own', 'member') AND pg_has_role('rw', 'own', 'usage') AND NOT pg_has_role('rw', 'own', 'member with admin option')
    pg_has_role('mid', 'own', 'member with admin option') AND NOT pg_has_role('mid', 'own', 'set') AND pg_has_role('last', 'own', 'usage')

a creator keeps ADMIN on the roles that it made:
  since: 16
  setup: ALTER ROLE own CREATEROLE; SET ROLE own; CREATE ROLE made; CREATE ROLE joined; GRANT made TO mid;
  state: {roles: {own: {createrole: true, member_of: {joined: {}}}, joined: {}}}
  never: REVOKE
  warns: came with creating
  check: pg_has_role('own', 'made', 'member with admin option') AND pg_has_role('own', 'joined', 'member with admin option') AND pg_has_role('own', 'joined', 'usage')
