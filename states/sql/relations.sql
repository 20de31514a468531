-- $1 holds the extensions' members. A schema in $2 yields only what has an ACL.
SELECT relnamespace AS namespace, CASE relkind WHEN 'S' THEN 'sequences' ELSE 'tables' END AS class,
       pg_get_userbyid(relowner) AS owner, hidden, names,
       ACL(coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r'::"char" END, relowner))) AS acl
  FROM (SELECT relnamespace, CASE relkind WHEN 'S' THEN relkind END AS relkind, relowner, relacl, oid = ANY ($1) AS hidden,
               string_agg(namesend(relname), decode('00', 'hex')) AS names
          FROM pg_class
         WHERE relkind = ANY ('{r,p,v,m,f,S}') AND relpersistence <> 't' AND (relacl IS NOT NULL OR relnamespace <> ALL ($2))
         GROUP BY 1, 2, 3, 4, 5) alike
