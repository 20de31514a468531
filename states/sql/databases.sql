-- The locale columns differ between versions, so they are read through JSON.
SELECT d.oid::int8, datname AS name, pg_get_userbyid(datdba) AS owner,
       pg_encoding_to_char(encoding) AS encoding, datcollate AS "collate", datctype AS ctype,
       CASE j ->> 'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END AS localeprovider,
       coalesce(j ->> 'datlocale', j ->> 'daticulocale') AS providerlocale,
       t.spcname AS tablespace, datconnlimit AS connectionlimit, datallowconn AS allowconnections,
       datistemplate AS istemplate, shobj_description(d.oid, 'pg_database') AS comment,
       has_database_privilege(d.oid, 'CREATE') AS maycreate,
       ACL(coalesce(datacl, acldefault('d', datdba))) AS acl
  FROM pg_database d
  JOIN pg_tablespace t ON t.oid = d.dattablespace,
       to_jsonb(d) j
