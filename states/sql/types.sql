-- As for relations. Row types and multiranges come with another object, and matter only once they have an ACL.
SELECT typnamespace AS namespace, 'types' AS class, typowner::text AS owner, implied OR oid = ANY ($1) AS hidden,
       string_agg(oidsend(oid) || namesend(typname), decode('00', 'hex')) AS packed, ACL(coalesce(typacl, acldefault('T', typowner))) AS acl
  FROM pg_type,
       LATERAL (SELECT typtype = 'm' OR typrelid <> '0' AND typrelid NOT IN (SELECT oid FROM pg_class WHERE relkind = 'c') AS implied) i
 WHERE typisdefined AND typsubscript::oid <> 'array_subscript_handler'::regproc::oid
   AND (typacl IS NOT NULL OR typnamespace <> ALL ($2) AND NOT implied)
 GROUP BY typnamespace, typowner, typacl, 4
