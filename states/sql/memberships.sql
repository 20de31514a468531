-- Before 16 there are no INHERIT and SET options, and the grantor means nothing.
SELECT pg_get_userbyid(roleid) AS "group", pg_get_userbyid(member) AS member,
       CASE WHEN j ? 'set_option' THEN pg_get_userbyid(grantor) END AS grantor,
       admin_option AS admin, j -> 'inherit_option' AS inherit, j -> 'set_option' AS "set"
  FROM pg_auth_members m, to_jsonb(m) j
 ORDER BY 1, 2, 3
