-- A superuser counts as a member of every role, so it is matched by name only.
WITH doomed AS MATERIALIZED (
  SELECT a.pid, coalesce(a.usename::text, 'OID ' || a.usesysid) AS name
    FROM pg_stat_activity a LEFT JOIN pg_roles u ON u.oid = a.usesysid
   WHERE a.usesysid IS NOT NULL AND a.pid <> pg_backend_pid()
     AND CASE WHEN u.oid IS NULL THEN $5::boolean
              ELSE u.rolname <> ALL ($4::text[]) AND EXISTS (
                SELECT FROM unnest($1::text[], $2::boolean[], $3::timestamptz[]) t (role, nested, before)
                  JOIN pg_roles r ON r.rolname = t.role
                 WHERE a.backend_start < t.before
                   AND (r.oid = u.oid OR t.nested AND NOT u.rolsuper AND pg_has_role(u.oid, r.oid, 'MEMBER')))
         END
)
SELECT name FROM doomed WHERE pg_terminate_backend(pid)
