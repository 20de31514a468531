-- What a change of owner must know about the schemas in $1, beyond their tables, routines and types. See ownedRow.
WITH member AS (SELECT classid, objid FROM pg_depend WHERE refclassid = '3079' AND deptype = 'e')
SELECT o.oid, namespace, owner::text AS owner, '' AS trait, upper(replace(i.type, ' object', '')) || ' ' || i.identity AS object
  FROM (SELECT tableoid, oid, collnamespace, collowner FROM pg_collation WHERE collnamespace = ANY ($1) AND oid >= '16384'
        UNION ALL SELECT tableoid, oid, connamespace, conowner FROM pg_conversion WHERE connamespace = ANY ($1) AND oid >= '16384'
        UNION ALL SELECT tableoid, oid, oprnamespace, oprowner FROM pg_operator WHERE oprnamespace = ANY ($1) AND oid >= '16384'
        UNION ALL SELECT tableoid, oid, opcnamespace, opcowner FROM pg_opclass WHERE opcnamespace = ANY ($1)
        UNION ALL SELECT tableoid, oid, opfnamespace, opfowner FROM pg_opfamily WHERE opfnamespace = ANY ($1)
        UNION ALL SELECT tableoid, oid, stxnamespace, stxowner FROM pg_statistic_ext WHERE stxnamespace = ANY ($1)
        UNION ALL SELECT tableoid, oid, cfgnamespace, cfgowner FROM pg_ts_config WHERE cfgnamespace = ANY ($1)
        UNION ALL SELECT tableoid, oid, dictnamespace, dictowner FROM pg_ts_dict WHERE dictnamespace = ANY ($1)
        -- From 17 a multirange follows its range.
        UNION ALL SELECT tableoid, oid, typnamespace, typowner FROM pg_type
                   WHERE current_setting('server_version_num')::int < 170000 AND oid IN (SELECT rngmultitypid FROM pg_range) AND typnamespace = ANY ($1)
       ) o (catalog, oid, namespace, owner),
       LATERAL pg_identify_object(catalog, o.oid, 0) i
 WHERE (catalog, o.oid) NOT IN (TABLE member)
UNION ALL
SELECT oid, pronamespace, '', CASE WHEN prosecdef THEN 'definer' ELSE 'constructor' END, ''
  FROM pg_proc
 WHERE oid >= '16384' AND pronamespace = ANY ($1)
   AND (prosecdef OR prolang = '12' AND EXISTS (SELECT FROM pg_depend WHERE classid = '1255' AND objid = pg_proc.oid AND deptype = 'i'))
UNION ALL
SELECT oid, relnamespace, '', 'definer', ''
  FROM pg_class c
 WHERE relnamespace = ANY ($1)
   AND (relhasrules AND EXISTS (
          SELECT FROM pg_rewrite
           WHERE ev_class = c.oid AND (ev_type <> '1' OR NOT EXISTS (
             SELECT FROM pg_options_to_table(reloptions) WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END)))
        -- ANALYZE and REINDEX run an index's functions as the table's owner.
        OR oid IN (SELECT indrelid FROM pg_index JOIN pg_depend ON classid = '1259' AND objid = indexrelid AND refclassid = '1255'
                    WHERE (indexprs IS NOT NULL OR indpred IS NOT NULL) AND (refclassid, refobjid) NOT IN (TABLE member)))
 ORDER BY 5, 1
