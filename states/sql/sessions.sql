-- Who is connected to the databases in $1, apart from the inspection itself. The server ends autovacuum's sessions for a rename.
SELECT DISTINCT datname AS database, coalesce(usename, backend_type) AS role
  FROM pg_stat_activity
 WHERE datname = ANY ($1::name[]) AND (usename IS NOT NULL OR backend_type <> 'autovacuum worker')
   AND (usename, application_name) IS DISTINCT FROM (session_user, current_setting('application_name'))
 ORDER BY 1, 2
