-- The versions of the extensions in $1 that the server has files for.
SELECT v.name, v.version, v.version = a.default_version IS TRUE AS "default", coalesce(v.schema, '') AS schema, v.requires,
       v.trusted OR NOT v.superuser AS trusted,
       ARRAY(SELECT source FROM pg_extension_update_paths(v.name) WHERE target = v.version AND path IS NOT NULL) AS updatesfrom
  FROM pg_available_extension_versions v
  JOIN pg_available_extensions a USING (name)
 WHERE v.name = ANY ($1::name[])
