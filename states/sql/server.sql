-- The server and the administrator. $1 holds encoding names as they were typed.
SELECT current_setting('server_version_num')::int AS version,
       session_user AS admin,
       current_setting('wal_level') AS wallevel,
       pg_get_userbyid(10) AS bootstrap,
       has_table_privilege('pg_authid', 'SELECT') AS readsverifiers,
       array_remove(ARRAY[
         CASE WHEN current_setting('log_statement') <> 'none' THEN 'log_statement' END,
         CASE WHEN current_setting('log_transaction_sample_rate')::float8 > 0 THEN 'log_transaction_sample_rate' END,
         -- A statement may wait 250 ms for a lock.
         CASE WHEN current_setting('log_min_duration_statement')::interval BETWEEN '0' AND '300ms' THEN 'log_min_duration_statement' END,
         CASE WHEN current_setting('log_min_duration_sample')::interval BETWEEN '0' AND '300ms' AND current_setting('log_statement_sample_rate')::float8 > 0
              THEN 'log_min_duration_sample' END], NULL) AS logging,
       (SELECT json_object_agg(typed, pg_encoding_to_char(pg_char_to_encoding(typed)))
          FROM unnest($1::text[]) typed) AS encodings
