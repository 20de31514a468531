-- What ACL(...) stands for in the other queries.
(SELECT json_agg(json_build_object(
          'grantor', pg_get_userbyid(grantor),
          'grantee', CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END,
          'privilege', privilege_type, 'grantable', is_grantable))
   FROM aclexplode(ACL))
