-- Columns that have an ACL or a name in $1. A dropped column can keep its ACL, which nothing can revoke.
SELECT nspname AS schema, relname AS "table", attname AS name, ACL(nullif(attacl, '{}')) AS acl
  FROM pg_attribute
  JOIN pg_class c ON c.oid = attrelid
  JOIN pg_namespace n ON n.oid = relnamespace
 WHERE (attacl IS NOT NULL OR attname = ANY ($1::name[]))
   AND NOT attisdropped AND relkind IN ('r', 'p', 'v', 'm', 'f')
 ORDER BY attrelid, attnum
