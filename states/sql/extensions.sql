SELECT e.oid, extname AS name, extversion AS version, nspname AS schema,
       extowner::text AS owner, extrelocatable AS relocatable,
       ARRAY(SELECT r.extname FROM pg_depend d JOIN pg_extension r ON r.oid = d.refobjid
              WHERE d.classid = 'pg_extension'::regclass AND d.objid = e.oid
                AND d.refclassid = 'pg_extension'::regclass) AS requires
  FROM pg_extension e
  JOIN pg_namespace n ON n.oid = extnamespace
