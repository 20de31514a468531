-- The server and the administrator. $1 holds encoding names as they were typed.
SELECT current_setting('server_version_num')::int AS version,
       session_user AS admin,
       pg_get_userbyid(10) AS bootstrap,
       has_table_privilege('pg_authid', 'SELECT') AS readsverifiers,
       (SELECT json_object_agg(typed, pg_encoding_to_char(pg_char_to_encoding(typed)))
          FROM unnest($1::text[]) typed) AS encodings
