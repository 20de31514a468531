-- The role $1, those of the roles $2 that are its logins, and the databases. pg_hba counts every membership, inherited or not.
WITH RECURSIVE wanted AS (
  SELECT r.* FROM pg_roles r
   WHERE rolname::text = $1
      OR rolname::text = ANY ($2::text[])
     AND EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid AND pg_get_userbyid(roleid)::text = $1)
     AND EXISTS (SELECT FROM unnest(rolconfig) setting WHERE setting ILIKE 'role=%')
), reach AS (
  SELECT oid AS login, oid AS role FROM wanted
  UNION
  SELECT login, roleid FROM reach JOIN pg_auth_members ON member = role
), session AS (
  -- Only a privileged administrator sees the type of another role's session.
  SELECT usesysid, datid FROM pg_stat_activity
   WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND coalesce(backend_type, 'client backend') IN ('client backend', 'walsender')
), role AS (
  SELECT rolname, rolcanlogin AS login, rolsuper AS superuser, rolreplication AS replication, rolconnlimit AS "limit",
         coalesce(rolvaliduntil < now(), false) AS expired,
         (SELECT count(*) FROM session WHERE usesysid = w.oid) AS sessions,
         (SELECT json_object_agg(pg_get_userbyid(role), true) FROM reach WHERE login = w.oid) AS groups,
         ARRAY(SELECT datname FROM pg_database d WHERE has_database_privilege(w.oid, d.oid, 'CONNECT') ORDER BY 1) AS connect
    FROM wanted w
), database AS (
  -- An interrupted DROP DATABASE leaves the limit -2.
  SELECT datname, NOT datallowconn OR datconnlimit = -2 AS closed, datconnlimit AS "limit",
         (SELECT count(*) FROM session WHERE datid = d.oid) AS sessions
    FROM pg_database d
)
SELECT json_build_object('roles', (SELECT json_object_agg(rolname, r) FROM role r), 'databases', (SELECT json_object_agg(datname, d) FROM database d))
