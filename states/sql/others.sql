-- The objects outside the six classes on which the roles in $1 have rights, named as GRANT takes them. $2 adds the tablespaces.
WITH held AS (
  SELECT classid, objid FROM pg_shdepend
   WHERE refobjid = ANY ($1) AND deptype = 'a'
     AND (dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) OR dbid = 0 AND $2))
SELECT object, owner::text AS owner, ACL(list) AS acl
  FROM (SELECT 'FOREIGN SERVER ' || quote_ident(srvname), srvowner, srvacl FROM pg_foreign_server WHERE (tableoid, oid) IN (TABLE held)
        UNION ALL
        SELECT 'FOREIGN DATA WRAPPER ' || quote_ident(fdwname), fdwowner, fdwacl FROM pg_foreign_data_wrapper WHERE (tableoid, oid) IN (TABLE held)
        UNION ALL
        SELECT 'LANGUAGE ' || quote_ident(lanname), lanowner, lanacl FROM pg_language WHERE (tableoid, oid) IN (TABLE held)
        UNION ALL
        SELECT 'TABLESPACE ' || quote_ident(spcname), spcowner, spcacl FROM pg_tablespace WHERE (tableoid, oid) IN (TABLE held)
        UNION ALL
        SELECT 'LARGE OBJECT ' || oid, lomowner, lomacl FROM pg_largeobject_metadata WHERE ('pg_largeobject'::regclass::oid, oid) IN (TABLE held)
       ) o (object, owner, list)
 ORDER BY 1
