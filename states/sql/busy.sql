-- Relations that another session holds, or waits for, against all readers.
SELECT DISTINCT nspname AS schema, relname AS name
  FROM pg_locks l
  JOIN pg_class c ON c.oid = l.relation
  JOIN pg_namespace n ON n.oid = relnamespace
 WHERE l.locktype = 'relation' AND l.mode = 'AccessExclusiveLock' AND l.database = $1
