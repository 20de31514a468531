-- PgBouncer's schema, named in $1, with one row for each routine that has the name in $2, or one for none. See lookupRow.
SELECT nspowner::text AS schemaowner, coalesce(p.oid::regprocedure::text, '') AS routine, coalesce(proowner, nspowner)::text AS owner,
       coalesce(prosrc, '') AS source,
       coalesce(prokind = 'f' AND prosecdef AND proisstrict AND provolatile = 's' AND prolang = '14'
                AND proconfig = '{"search_path=pg_catalog, pg_temp"}'
                AND pg_get_function_arguments(p.oid) = 'login text'
                AND pg_get_function_result(p.oid) = 'TABLE(username text, verifier text)', false) AS hardened,
       EXISTS (SELECT FROM pg_depend WHERE refclassid = '2615' AND refobjid = n.oid AND deptype = 'n'
                  AND NOT (classid = '1255' AND objid IN (SELECT oid FROM pg_proc WHERE pronamespace = n.oid AND proname = $2))) AS shared,
       ACL(coalesce(nspacl, acldefault('n', nspowner)) || CASE WHEN p.oid IS NOT NULL THEN coalesce(proacl, acldefault('f', proowner)) END) AS acl
  FROM pg_namespace n LEFT JOIN pg_proc p ON pronamespace = n.oid AND proname = $2
 WHERE nspname = $1
 ORDER BY 2
