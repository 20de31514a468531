-- The last three columns say what the administrator may do with the role.
SELECT r.oid, rolname AS name, rolcanlogin AS login, rolsuper AS superuser, rolcreatedb AS createdb,
       rolcreaterole AS createrole, rolreplication AS replication, rolbypassrls AS bypassrls,
       rolinherit AS inherit, rolconnlimit AS connectionlimit,
       CASE WHEN rolvaliduntil < 'infinity'
            THEN least(greatest(rolvaliduntil, '0001-01-01Z'), '9999-12-31 23:59:59.999999Z') END AS validuntil,
       coalesce(d.description, '') AS comment,
       r.oid IN (SELECT usesysid FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL
                 UNION SELECT usesysid FROM pg_stat_replication) AS connected,
       pg_has_role(r.oid, 'USAGE') AS inherited,
       pg_has_role(r.oid, CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END) AS assumable,
       pg_has_role(r.oid, 'MEMBER WITH ADMIN OPTION') AS administered
  FROM pg_roles r
  LEFT JOIN pg_shdescription d ON d.objoid = r.oid AND d.classoid = 'pg_authid'::regclass
