SELECT datname::text, datacl FROM pg_database WHERE datname = current_database()
UNION ALL SELECT nspname, nspacl FROM pg_namespace
UNION ALL SELECT relnamespace::regnamespace || '.' || relname, relacl FROM pg_class WHERE relkind = 'r'
UNION ALL SELECT defaclrole::regrole || ' ' || defaclnamespace::regnamespace, defaclacl FROM pg_default_acl;
