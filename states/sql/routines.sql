-- As for relations. GRANT takes identity arguments for any procedure, and bare types for any other routine.
SELECT pronamespace AS namespace, 'routines' AS class, proowner::text AS owner, oid = ANY ($1) AS hidden,
       string_agg(oidsend(oid) || namesend(proname)
         || decode('00', 'hex') || textsend(CASE prokind WHEN 'p' THEN pg_get_function_identity_arguments(oid) ELSE oidvectortypes(proargtypes) END)
         || decode('00', 'hex') || textsend(array_to_string(proargtypes::regtype[], chr(1)))
         || decode('00', 'hex') || textsend(coalesce(CASE prokind WHEN 'p' THEN array_to_string(proallargtypes::regtype[], chr(1)) END, '')),
         decode('00', 'hex')) AS packed,
       ACL(coalesce(proacl, acldefault('f', proowner))) AS acl
  FROM pg_proc
 WHERE proacl IS NOT NULL OR pronamespace <> ALL ($2)
 GROUP BY pronamespace, proowner, proacl, 4
