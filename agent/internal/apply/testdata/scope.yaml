an exception covers every part of its table:
  setup: |
    CREATE SCHEMA other; CREATE TABLE s.pay (id serial, n int GENERATED ALWAYS AS IDENTITY); CREATE TABLE other.child () INHERITS (s.pay);
    CREATE TABLE s.grandchild () INHERITS (other.child); GRANT SELECT ON s.grandchild TO PUBLIC;
  state: {grants: {g: {to: [ro, public], database: t, schemas: [s, other], except: ['"s"."pay"'], access: write}}}
  check: (SELECT array_agg(DISTINCT relname::text) = '{t}' FROM pg_class, aclexplode(relacl) WHERE grantee IN (0, 'ro'::regrole) AND pg_class.oid >= 16384)

a schema picks one of two tables:
  setup: CREATE SCHEMA b; CREATE TABLE b.t (); CREATE FUNCTION b.f(int) RETURNS int RETURN 1; CREATE FUNCTION s.f(int) RETURNS int RETURN 1;
  state: {grants: {g: {to: [ro], database: t, schemas: [s, b], objects: [b.t, "s.f(int)"], privileges: {tables: [SELECT], routines: [EXECUTE]}}}}
  check: |
    has_table_privilege('ro', 'b.t', 'select') AND NOT has_table_privilege('ro', 's.t', 'select')
    (SELECT array_agg(oid::regproc::text) = '{s.f}' FROM pg_proc, aclexplode(proacl) WHERE grantee = 'ro'::regrole)

a misspelt exception gives nothing and takes nothing:
  setup: CREATE TABLE s.salaries ();
  before: {grants: {g: {to: [ro], database: t, schemas: [s], except: [salaries], access: read}}}
  between: CREATE TABLE s.later ();
  state: {grants: {g: {to: [ro, rw], database: t, schemas: [s], except: [Salaries], access: read}}}
  plans: ^$
  problems: grant.g.*"Salaries".*did you mean "salaries"
  check: has_table_privilege('ro', 's.t', 'select')

a renamed exception is suggested:
  setup: CREATE TABLE s.salaries (); CREATE TABLE s.sales ();
  before: {grants: {g: {to: [ro], database: t, schemas: [s], except: [s.salaries], access: read}}}
  between: ALTER TABLE s.salaries RENAME TO payroll;
  state: {grants: {g: {to: [ro], database: t, schemas: [s], except: [s.salaries], access: read}}}
  plans: ^$
  problems: did you mean "s.payroll"

an exception in an empty schema only warns:
  state:
    databases: {t: {schemas: {fresh: {}}}}
    grants: {g: {to: [ro], database: t, schemas: [fresh], except: [salaries, "tmp_*"], access: read}}
  warns: salaries.*matches nothing yet
  check: has_schema_privilege('ro', 'fresh', 'usage')

an excepted partition is still read through its parent:
  setup: CREATE TABLE s.p (a int) PARTITION BY LIST (a); CREATE TABLE s.p1 PARTITION OF s.p DEFAULT;
  state: {grants: {g: {to: [ro], database: t, schemas: [s], except: [p1], access: read}}}
  warns: through its parent "p"

row security is not bypassed by a partition, now or later:
  setup: |
    SET ROLE own; CREATE TABLE s.docs (m int) PARTITION BY LIST (m);
    CREATE TABLE s.bare PARTITION OF s.docs FOR VALUES IN (1); CREATE TABLE s.safe PARTITION OF s.docs FOR VALUES IN (2); ALTER TABLE s.safe ENABLE ROW LEVEL SECURITY;
  before: &secured
    roles: {backup: {bypassrls: true}}
    grants:
      g: {to: [ro, backup], database: t, schemas: [s], access: read}
      named: {to: [rw], database: t, schemas: [s], objects: [bare], privileges: {tables: [INSERT]}}
      p: {to: [public], database: t, schemas: [s], privileges: {tables: [TRIGGER]}}
  between: ALTER TABLE s.docs ENABLE ROW LEVEL SECURITY;
  state: *secured
  warns: new tables there are granted at the next check
  check: |
    has_table_privilege('ro', 's.docs', 'select') AND has_table_privilege('ro', 's.safe', 'select') AND NOT has_table_privilege('ro', 's.bare', 'select, trigger')
    has_table_privilege('rw', 's.bare', 'insert') AND has_table_privilege('backup', 's.bare', 'select')
    !SET ROLE own; CREATE TABLE s.later PARTITION OF s.docs DEFAULT
    NOT has_table_privilege('ro', 's.later', 'select, trigger') AND has_table_privilege('backup', 's.later', 'select')

a creator that leaves the owner's group loses its defaults:
  before:
    roles: {devs: {member_of: {own: {}}}, kim: {member_of: {devs: {}}}, sam: {member_of: {devs: {}}}}
    grants: &reads {g: {to: [public], database: t, schemas: [s], access: read}}
  state:
    roles: {devs: {member_of: {own: {}}}, kim: {member_of: {devs: {}}}, sam: {}}
    grants: *reads
  check: (SELECT array_agg(DISTINCT defaclrole::regrole::text) = '{devs,kim,own}' FROM pg_default_acl)

an extension's table and a mirror keep only what the grant names:
  setup: |
    CREATE EXTENSION cube SCHEMA s; CREATE TABLE s.ref (); ALTER EXTENSION cube ADD TABLE s.ref; CREATE SCHEMA parts; CREATE TABLE parts.c () INHERITS (s.t);
    GRANT SELECT, DELETE ON s.ref, parts.c TO ro WITH GRANT OPTION; GRANT SELECT ON s.ref, parts.c TO rw;
  state: {grants: {g: {to: [ro], database: t, schemas: [s], access: read}}}
  check: |
    (SELECT bool_and(has_table_privilege('ro', n, 'select') AND NOT has_table_privilege('ro', n, 'delete, select with grant option') AND NOT has_table_privilege('rw', n, 'select')) FROM unnest('{s.ref,parts.c}'::text[]) n)

a mirror loses the grant with its parent:
  setup: CREATE SCHEMA parts; CREATE TABLE parts.c () INHERITS (s.t);
  before: {grants: {g: {to: [public], database: t, schemas: [s], access: read}}}
  between: GRANT SELECT ON parts.c TO PUBLIC;
  check: NOT has_table_privilege('mid', 'parts.c', 'select')

what a script granted outlasts a grant on its schema:
  setup: CREATE EXTENSION cube; CREATE TABLE public.keys (a int); GRANT SELECT, UPDATE (a) ON public.keys TO ro, PUBLIC; ALTER EXTENSION cube ADD TABLE public.keys;
  before: {grants: {g: {to: [ro, public], database: t, schemas: [public], access: write}}}
  never: keys

an extension is installed without the default privileges on routines:
  before:
    roles: &outsider {mid: {ensure: unmanaged}}
    grants: &calls {g: {to: [ro, mid], database: t, schemas: [public], creators: [postgres], privileges: {routines: [EXECUTE]}}}
  state: {roles: *outsider, grants: *calls, databases: {t: {extensions: {dblink: {}}}}}
  check: &guarded |
    NOT has_function_privilege('ro', 'dblink_connect_u(text)', 'execute') AND NOT has_function_privilege('mid', 'dblink_connect_u(text)', 'execute')
    !CREATE FUNCTION public.later() RETURNS int RETURN 1; REVOKE EXECUTE ON FUNCTION public.later FROM PUBLIC
    has_function_privilege('ro', 'public.later()', 'execute') AND has_function_privilege('mid', 'public.later()', 'execute')

guarded routines that the defaults gave to a hand's extension are taken back:
  before: {roles: *outsider, grants: *calls}
  between: CREATE EXTENSION dblink SCHEMA public;
  state: {roles: *outsider, grants: *calls}
  check: *guarded

they are taken back with the line too:
  before: {roles: *outsider, grants: *calls}
  between: CREATE EXTENSION dblink SCHEMA public;
  check: NOT EXISTS (SELECT FROM pg_proc, aclexplode(proacl) WHERE grantee IN ('ro'::regrole, 'mid'::regrole))

an accented role owns, grants and is dropped in another encoding:
  setup: CREATE DATABASE w TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C';
  before:
    roles: {"Álvaro's": {}, Мария: {}}
    databases: {w: {schemas: {données: {owner: "Álvaro's"}}}, l: {encoding: LATIN1, locale: C, schemas: {é: {owner: Мария}}}}
    grants: {g: {to: [Мария], database: w, schemas: [données], access: read}}
  state:
    roles: {"Álvaro's": {ensure: absent, reassign_to: Мария}, Мария: {}}
    databases: {w: {}, l: {}}
  check: (SELECT count(*) = 1 FROM pg_roles WHERE octet_length(rolname) > length(rolname))

names that are not UTF-8 are granted on and taken out of a group:
  setup: |
    CREATE DATABASE a TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C';
  before: {roles: {gone: {}}, databases: {a: {}}}
  between: |
    \c a
    DO $$BEGIN EXECUTE format('CREATE SCHEMA %1$I; CREATE FUNCTION %1$I.%1$I() RETURNS int RETURN 1; CREATE TABLE %1$I.t (%1$I int);
      GRANT UPDATE (%1$I) ON %1$I.t TO rw; CREATE ROLE %1$I IN ROLE gone', E'ann\351e'); END$$;
  state: {databases: {a: {}}, grants: {g: {to: [ro], database: a, schemas: ["*"], privileges: {routines: [EXECUTE]}}}}
  plans: ann\\xe9e
  check: |
    NOT EXISTS (SELECT FROM pg_auth_members WHERE roleid = 'gone'::regrole)
    \c a
    (SELECT count(*) = 1 FROM pg_proc, aclexplode(proacl) WHERE grantee = 'ro'::regrole) AND NOT EXISTS (SELECT FROM pg_shdepend WHERE refobjid = 'rw'::regrole)
    !DO $$BEGIN EXECUTE format('DROP ROLE %I', E'ann\351e'); END$$

ICU's notations are one locale:
  since: 15
  state:
    databases:
      a: {locale_provider: icu, icu_locale: "und@colStrength=primary;colNumeric=yes"}
      b: {locale_provider: icu, locale: sv-SE}
      c: {locale_provider: icu, icu_locale: "es_ES@collation=traditional"}
  check: (SELECT count(*) = 3 FROM pg_database WHERE datlocprovider = 'i')

another ICU locale is reported:
  since: 15
  setup: CREATE DATABASE a TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'de';
  state: {databases: {a: {locale_provider: icu, icu_locale: "de@collation=phonebook"}}}
  problems: its icu_locale is "de"

a failing event trigger is named:
  setup: |
    CREATE FUNCTION public."No DDL"() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'frozen'; END$$;
    CREATE EVENT TRIGGER change_freeze ON ddl_command_start EXECUTE FUNCTION public."No DDL"();
  state: {databases: {t: {schemas: {more: {}}}}}
  problems: 'event trigger "change_freeze" failed: frozen, in .*No DDL'
