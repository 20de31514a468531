-- The objects that lie in no schema. $2 adds the tablespaces. Large objects are many, so only those come on which a role in $1 has rights.
SELECT oid, class, name, owner::text AS owner, untrusted, ACL(coalesce(list, acldefault(kind::"char", owner))) AS acl
  FROM (SELECT oid, 'foreign_servers', 'S', srvname::text, srvowner, srvacl, false FROM pg_foreign_server
        UNION ALL
        SELECT oid, 'foreign_data_wrappers', 'F', fdwname, fdwowner, fdwacl, false FROM pg_foreign_data_wrapper
        UNION ALL
        SELECT oid, 'languages', 'l', lanname, lanowner, lanacl, NOT lanpltrusted FROM pg_language
        UNION ALL
        SELECT oid, 'tablespaces', 't', spcname, spcowner, spcacl, false FROM pg_tablespace WHERE $2
        UNION ALL
        SELECT oid, 'large objects', 'L', oid::text, lomowner, lomacl, false FROM pg_largeobject_metadata
         WHERE cardinality($1::oid[]) > 0 AND oid IN (
           SELECT objid FROM pg_shdepend
            WHERE refobjid = ANY ($1) AND deptype = 'a' AND classid = 'pg_largeobject'::regclass
              AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database()))
       ) o (oid, class, kind, name, owner, list, untrusted)
 ORDER BY 2, 3
