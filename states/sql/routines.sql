-- As for relations. GRANT takes identity arguments for any procedure, and bare types for any other routine.
SELECT pronamespace AS namespace, 'routines' AS class, pg_get_userbyid(proowner) AS owner, oid = ANY ($1) AS hidden,
       json_agg(json_build_object('name', proname,
         'arguments', CASE prokind WHEN 'p' THEN pg_get_function_identity_arguments(oid) ELSE oidvectortypes(proargtypes) END,
         'inputs', proargtypes::regtype[]::text[],
         'parameters', CASE prokind WHEN 'p' THEN proallargtypes::regtype[]::text[] END)) AS objects,
       ACL(coalesce(proacl, acldefault('f', proowner))) AS acl
  FROM pg_proc
 WHERE proacl IS NOT NULL OR pronamespace <> ALL ($2)
 GROUP BY pronamespace, proowner, proacl, 4
