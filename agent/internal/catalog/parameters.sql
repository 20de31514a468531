-- The parameters on which something is granted. It needs PostgreSQL 15.
SELECT coalesce(json_agg(p ORDER BY name COLLATE "C"), '[]')
  FROM (SELECT 'parameters' AS class, parname AS name,
               (SELECT json_object_agg(privilege_type, grantees)
                  FROM (SELECT privilege_type, array_agg(DISTINCT grantee::text) AS grantees
                          FROM aclexplode(nullif(paracl, '{}')) GROUP BY privilege_type) p) AS acl
          FROM pg_parameter_acl) p
