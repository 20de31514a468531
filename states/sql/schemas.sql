SELECT oid, nspname AS name, nspowner::text AS owner,
       coalesce((SELECT description FROM pg_description WHERE objoid = n.oid AND classoid = n.tableoid), '') AS comment,
       coalesce(has_schema_privilege(oid, 'USAGE'), false) AS mayuse,
       ACL(coalesce(nspacl, acldefault('n', nspowner))) AS acl
  FROM pg_namespace n
