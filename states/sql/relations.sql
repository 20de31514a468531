-- $1 holds the extensions' members. A schema in $2 yields only what has an ACL. For packed, see unpack.
SELECT relnamespace AS namespace, CASE relkind WHEN 'S' THEN 'sequences' ELSE 'tables' END AS class,
       relowner::text AS owner, hidden, rowsecurity, relkind = 'p' IS TRUE AS securesparts, packed,
       ACL(coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r'::"char" END, relowner))) AS acl
  FROM (SELECT relnamespace, CASE WHEN relkind = 'S' OR relkind = 'p' AND relrowsecurity THEN relkind END AS relkind,
               relowner, relacl, oid = ANY ($1) AS hidden, relrowsecurity AS rowsecurity,
               string_agg(oidsend(oid) || namesend(relname), decode('00', 'hex')) AS packed
          FROM pg_class
         WHERE relkind = ANY ('{r,p,v,m,f,S}') AND relpersistence <> 't' AND (relacl IS NOT NULL OR relnamespace <> ALL ($2))
         GROUP BY 1, 2, 3, 4, 5, 6) alike
