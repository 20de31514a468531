-- What ties a role to the catalog: everything for the roles named in $1 or numbered in $2, and for the
-- others their rights on what lies in no schema.
SELECT DISTINCT pg_get_userbyid(refobjid) AS role, coalesce((SELECT datname FROM pg_database WHERE oid = dbid), '') AS database,
       classid::regclass::text AS catalog, deptype = 'o' AS owns, deptype = 'a' AS granted,
       coalesce((SELECT datname FROM pg_database WHERE oid = objid AND tableoid = classid AND deptype = 'o'), '') AS owneddatabase
  FROM pg_shdepend
 WHERE (classid <> ALL ('{pg_class,pg_proc,pg_type,pg_namespace,pg_database,pg_default_acl,pg_auth_members}'::regclass[]) AND deptype = 'a'
        OR cardinality($1::text[]) > 0 AND refobjid = ANY (ARRAY(SELECT oid FROM pg_roles WHERE rolname = ANY ($1) OR oid = ANY ($2::oid[]))))
   AND refclassid = 'pg_authid'::regclass
 ORDER BY 1, 2, 3, 4, 5, 6
