SELECT 'roles', count(*), md5(string_agg(line, ',' ORDER BY line))
  FROM (SELECT (rolname, rolcanlogin, rolsuper, rolinherit, rolcreatedb, rolcreaterole)::text FROM pg_roles
        UNION ALL SELECT (roleid::regrole, member::regrole, admin_option)::text FROM pg_auth_members) r (line);
<<range .Databases>>
\c <<.>>
SELECT '<<.>>', count(*), md5(string_agg(line, ',' ORDER BY line))
  FROM (SELECT datname::text, datacl FROM pg_database WHERE datname = current_database()
        UNION ALL SELECT nspname, nspacl FROM pg_namespace
        UNION ALL SELECT oid::regclass::text, relacl FROM pg_class
        UNION ALL SELECT (defaclrole::regrole, defaclnamespace::regnamespace, defaclobjtype)::text, defaclacl FROM pg_default_acl
       ) o (name, acl), unnest(acl) item, concat(name, ' ', item) line;
<<end>>
