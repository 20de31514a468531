-- Before 15 there are no row filters or column lists, which are then taken from the outer query.
SELECT oid, pubname AS name, pubowner::text AS owner, puballtables AS alltables, pubviaroot AS viapartitionroot,
       array_remove(ARRAY[CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
                          CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END], NULL) AS publish,
       coalesce(to_jsonb(p) ->> 'pubgencols', 'n') <> 'n' AS generatedcolumns,
       ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid) AS tables,
       ARRAY(SELECT prrelid FROM pg_publication_rel WHERE prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)) AS filtered
  FROM pg_publication p, (SELECT NULL AS prqual, NULL AS prattrs) absent
