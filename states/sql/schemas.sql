SELECT n.oid::int8, nspname AS name, pg_get_userbyid(nspowner) AS owner,
       obj_description(n.oid, 'pg_namespace') AS comment,
       EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_namespace'::regclass AND objid = n.oid AND deptype = 'e') AS hidden,
       has_schema_privilege(n.oid, 'USAGE') AS mayuse,
       ACL(coalesce(nspacl, acldefault('n', nspowner))) AS acl
  FROM pg_namespace n
 WHERE nspname !~ '^pg_(toast|temp_)'
