SELECT polname AS name, polrelid::regclass::text AS "table", polroles AS roles, NOT polpermissive AS restrictive FROM pg_policy ORDER BY 2, 1
