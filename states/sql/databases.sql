-- The locale columns differ between versions. One that pg_database lacks is taken from the outer query.
SELECT d.* FROM (SELECT 'c'::"char" AS datlocprovider, NULL AS datlocale, NULL AS daticulocale) absent, LATERAL (
  SELECT oid, datname AS name, pg_get_userbyid(datdba) AS owner,
         pg_encoding_to_char(encoding) AS encoding, datcollate AS "collate", datctype AS ctype,
         CASE datlocprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END AS localeprovider,
         coalesce(datlocale, daticulocale, '') AS providerlocale,
         (SELECT spcname FROM pg_tablespace WHERE oid = dattablespace) AS tablespace,
         datconnlimit AS connectionlimit, datallowconn AS allowconnections, datistemplate AS istemplate,
         coalesce((SELECT description FROM pg_shdescription WHERE objoid = pg_database.oid AND classoid = pg_database.tableoid), '') AS comment,
         coalesce(has_database_privilege(oid, 'CREATE'), false) AS maycreate,
         ACL(coalesce(datacl, acldefault('d', datdba))) AS acl,
         oid = ANY (ARRAY(SELECT database FROM pg_locks WHERE locktype = 'relation' AND mode = 'AccessExclusiveLock')) IS TRUE AS busy
    FROM pg_database) d
