-- The users that terminate.sql matches, each with the place of its target from 1. The absent users in $4 have place 0.
WITH target AS MATERIALIZED (
  SELECT r.oid, r.rolname, nested, place::int
    FROM unnest($1::text[], $2::boolean[]) WITH ORDINALITY t (role, nested, place) JOIN pg_roles r ON r.rolname = t.role
)
SELECT name, place FROM (
  SELECT rolname::text, place FROM target
  UNION ALL
  SELECT u.rolname::text, place FROM target t JOIN pg_roles u ON u.oid <> t.oid AND NOT u.rolsuper AND pg_has_role(u.oid, t.oid, 'MEMBER')
   WHERE t.nested
  UNION ALL
  SELECT name, 0 FROM unnest($4::text[]) name WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = name AND rolcanlogin)
) found (name, place)
 WHERE name <> ALL ($3::text[])
