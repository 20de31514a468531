-- Objects that are alike in all but name come as one row, so the size of the
-- answer and the planner's work follow the number of distinct ACLs. A system
-- schema that is not in $1 yields only the objects that have an ACL.
WITH member AS MATERIALIZED (
  SELECT classid, objid FROM pg_depend WHERE refclassid = 'pg_extension'::regclass AND deptype = 'e'
), skimmed AS (
  SELECT ARRAY(SELECT oid FROM pg_namespace
                WHERE nspname IN ('pg_catalog', 'information_schema') AND nspname <> ALL ($1::text[])) AS oids
), object AS (
  SELECT relnamespace AS namespace, CASE relkind WHEN 'S' THEN 'sequences' ELSE 'tables' END AS class,
         CASE relkind WHEN 'S' THEN 's' ELSE 'r' END AS kind, relowner AS owner, relacl AS acl,
         oid IN (SELECT objid FROM member WHERE classid = 'pg_class'::regclass) AS hidden,
         json_build_object('name', relname) AS object
    FROM pg_class
   WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND relpersistence <> 't'
  UNION ALL
  -- GRANT takes identity arguments for any procedure, and bare types for any other routine.
  SELECT pronamespace, 'routines', 'f', proowner, proacl,
         oid IN (SELECT objid FROM member WHERE classid = 'pg_proc'::regclass),
         json_build_object('name', proname,
           'arguments', CASE prokind WHEN 'p' THEN pg_get_function_identity_arguments(oid) ELSE oidvectortypes(proargtypes) END,
           'inputs', proargtypes::regtype[]::text[],
           'parameters', CASE prokind WHEN 'p' THEN proallargtypes::regtype[]::text[] END)
    FROM pg_proc
   WHERE proacl IS NOT NULL OR pronamespace <> ALL ((SELECT oids FROM skimmed)::oid[])
  UNION ALL
  -- Row types and multiranges come with another object, and matter only once they have an ACL.
  SELECT typnamespace, 'types', 'T', typowner, typacl,
         implied OR t.oid IN (SELECT objid FROM member WHERE classid = 'pg_type'::regclass),
         json_build_object('name', typname)
    FROM pg_type t,
         LATERAL (SELECT typtype = 'm' OR typrelid <> 0
                         AND typrelid NOT IN (SELECT oid FROM pg_class WHERE relkind = 'c') AS implied) i
   WHERE typisdefined AND typsubscript <> 'array_subscript_handler'::regproc
     AND (typacl IS NOT NULL OR NOT implied AND typnamespace <> ALL ((SELECT oids FROM skimmed)::oid[]))
)
SELECT nspname AS schema, class, pg_get_userbyid(owner) AS owner, hidden, objects,
       ACL(coalesce(acl, acldefault(kind::"char", owner))) AS acl
  FROM (SELECT namespace, class, kind, owner, acl, hidden, json_agg(object) AS objects
          FROM object GROUP BY namespace, class, kind, owner, acl, hidden) alike
  JOIN pg_namespace n ON n.oid = namespace
