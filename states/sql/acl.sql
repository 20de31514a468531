-- What ACL(...) stands for in the other queries.
ARRAY(SELECT ARRAY[pg_get_userbyid(grantor)::text, CASE grantee WHEN '0' THEN 'public' ELSE pg_get_userbyid(grantee)::text END,
                   privilege_type, is_grantable::text]
        FROM aclexplode(ACL))
