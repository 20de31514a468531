-- Takes back what default privileges, or someone's GRANT, gave to other roles.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
      FROM (SELECT 'SCHEMA pgpillar', nspowner, nspacl FROM pg_namespace WHERE nspname = 'pgpillar'
            UNION ALL
            SELECT 'TABLE ' || oid::regclass::text, relowner, relacl FROM pg_class WHERE relnamespace = 'pgpillar'::regnamespace
           ) o (object, owner, acl),
           aclexplode(acl)
     WHERE grantee <> owner
  LOOP
    EXECUTE statement;
  END LOOP;
END $$
