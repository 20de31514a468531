-- Before 16 there are no INHERIT and SET options, which are then taken from the outer query, and the grantor means nothing.
SELECT m.* FROM (SELECT NULL::bool AS inherit_option, NULL::bool AS set_option) absent, LATERAL (
  SELECT pg_get_userbyid(roleid) AS "group", pg_get_userbyid(member) AS member,
         CASE WHEN set_option IS NULL THEN '' ELSE pg_get_userbyid(grantor) END AS grantor,
         admin_option AS admin, inherit_option IS TRUE AS inherit, set_option IS TRUE AS "set"
    FROM pg_auth_members) m
 ORDER BY 1, 2, 3
