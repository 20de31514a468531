-- Which of the memberships are still held, by their place in the list, which of the users can still log in,
-- and which of the locked ones do not exist.
-- The row that came with creating a role is never revoked, and gives no access.
SELECT array(SELECT position::int FROM unnest($1::text[], $2::text[]) WITH ORDINALITY e (member, role, position)
              WHERE EXISTS (SELECT FROM pg_auth_members m
                             WHERE pg_get_userbyid(m.member) = e.member AND pg_get_userbyid(m.roleid) = e.role
                               AND NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}')),
       array(SELECT rolname::text FROM pg_roles WHERE rolcanlogin AND rolname = ANY ($3::text[]) AND rolname <> ALL ($4::text[])),
       array(SELECT unnest($5::text[]) EXCEPT SELECT rolname::text FROM pg_roles)
