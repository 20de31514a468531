-- The relations that cannot be published, and the tables whose UPDATE and DELETE fail once they are. See tableFault.
SELECT oid, relnamespace AS namespace, relname AS name, fault,
       ARRAY(SELECT relid::oid FROM pg_partition_ancestors(oid)) || oid AS tables,
       ARRAY(SELECT a.relnamespace FROM pg_partition_ancestors(c.oid) JOIN pg_class a ON a.oid = relid) || relnamespace AS schemas
  FROM pg_class c
  LEFT JOIN LATERAL (SELECT indkey FROM pg_index
                      WHERE indrelid = c.oid AND indisvalid AND indimmediate
                        AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) identity ON true,
       LATERAL (SELECT CASE WHEN relkind NOT IN ('r', 'p') OR relpersistence <> 'p' THEN 'kind'
                            WHEN relkind = 'p' THEN NULL
                            WHEN relreplident <> 'f' AND indkey IS NULL THEN 'identity'
                            WHEN $1 THEN (SELECT CASE WHEN bool_or(attgenerated = 'v') THEN 'virtual' WHEN count(*) > 0 THEN 'generated' END
                                            FROM pg_attribute
                                           WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped
                                             AND (relreplident = 'f' OR attnum = ANY (indkey))) END AS fault) f
 WHERE oid >= '16384' AND relkind = ANY ('{r,p,v,m,f}') AND relpersistence <> 't' AND fault IS NOT NULL
 ORDER BY relname, oid
