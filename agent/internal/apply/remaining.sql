-- Which of the memberships are still held, by their place in the list, and which roles can log in.
-- The row that came with creating a role is never revoked, and gives no access.
SELECT array(SELECT position::int FROM unnest($1::text[], $2::text[]) WITH ORDINALITY e (member, role, position)
              WHERE EXISTS (SELECT FROM pg_auth_members m
                             WHERE pg_get_userbyid(m.member) = e.member AND pg_get_userbyid(m.roleid) = e.role
                               AND NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}')),
       (SELECT json_object_agg(rolname, rolcanlogin) FROM pg_roles WHERE $3::boolean)
