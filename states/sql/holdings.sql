-- What ties a role to the catalog: everything for the roles in $1, and for the
-- others their rights outside the six classes.
SELECT DISTINCT pg_get_userbyid(refobjid) AS role, d.datname AS database,
       classid::regclass::text AS catalog, deptype = 'o' AS owns, owned.datname AS owneddatabase
  FROM pg_shdepend
  LEFT JOIN pg_database d ON d.oid = dbid
  LEFT JOIN pg_database owned ON classid = 'pg_database'::regclass AND deptype = 'o' AND owned.oid = objid
 WHERE refclassid = 'pg_authid'::regclass
   AND (refobjid = ANY (ARRAY(SELECT oid FROM pg_roles WHERE rolname = ANY ($1::text[])))
        OR deptype = 'a' AND classid <> ALL ('{pg_class,pg_proc,pg_type,pg_namespace,pg_database,pg_default_acl,pg_auth_members}'::regclass[]))
 ORDER BY 1, 2, 3, 4, 5
