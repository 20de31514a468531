-- The schemas of each publication. It needs PostgreSQL 15.
SELECT coalesce(json_object_agg(pubname, schemas), '{}')
  FROM (SELECT pubname, array_agg(nspname ORDER BY nspname) AS schemas
          FROM pg_publication_namespace JOIN pg_publication p ON p.oid = pnpubid JOIN pg_namespace n ON n.oid = pnnspid
         GROUP BY pubname) s
