-- Whoever owns a part of the ledger could make this session run their code, or forget what it manages.
WITH part (owner, acl) AS (
  SELECT nspowner, nspacl FROM pg_namespace WHERE nspname = 'pgpillar'
  UNION ALL
  SELECT relowner, relacl FROM pg_class WHERE relnamespace = to_regnamespace('pgpillar')
)
SELECT to_regnamespace('pgpillar') IS NOT NULL,
       EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('pgpillar') AND relname = 'state'),
       coalesce((SELECT min(rolname::text) FROM part JOIN pg_roles r ON r.oid = owner WHERE NOT rolsuper AND rolname <> session_user), ''),
       coalesce((SELECT bool_and(pg_has_role(owner, 'USAGE')) FROM part), has_database_privilege(current_database(), 'CREATE')),
       EXISTS (SELECT FROM part, aclexplode(acl) WHERE grantee <> owner)
