-- Each database is a copy of one, handed to its own owner.
CREATE ROLE seed;
CREATE DATABASE seed;
\c seed
<<range .Schemas>>
CREATE SCHEMA <<.>> AUTHORIZATION seed;
SET ROLE seed;
DO $$ BEGIN FOR t IN 1..200 LOOP EXECUTE format('CREATE TABLE <<.>>.t%s (id bigint, amount integer)', t); END LOOP; END $$;
RESET ROLE;
<<end>>
VACUUM ANALYZE;
<<range .Databases>>
\c postgres
CREATE ROLE <<.>>_owner;
CREATE DATABASE <<.>> TEMPLATE seed OWNER <<.>>_owner;
\c <<.>>
REASSIGN OWNED BY seed TO <<.>>_owner;
VACUUM ANALYZE pg_class, pg_type, pg_namespace;
<<end>>
\c postgres
DROP DATABASE seed;
DROP ROLE seed;
VACUUM ANALYZE;
