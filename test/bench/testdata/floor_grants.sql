<<$db := index .Databases 0>><<$schemas := join .Schemas ", " ->>
GRANT CONNECT ON DATABASE <<$db>> TO <<$db>>_read, <<$db>>_write;
GRANT USAGE ON SCHEMA <<$schemas>> TO <<$db>>_read, <<$db>>_write;
GRANT SELECT ON ALL TABLES IN SCHEMA <<$schemas>> TO <<$db>>_read;
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA <<$schemas>> TO <<$db>>_write;
ALTER DEFAULT PRIVILEGES FOR ROLE <<$db>>_owner IN SCHEMA <<$schemas>> GRANT SELECT ON TABLES TO <<$db>>_read;
ALTER DEFAULT PRIVILEGES FOR ROLE <<$db>>_owner IN SCHEMA <<$schemas>> GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO <<$db>>_write;
