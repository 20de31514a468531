-- Only the kind of each password leaves the server.
SELECT json_object_agg(rolname, CASE WHEN rolpassword IS NULL THEN 'none'
                                     WHEN rolpassword LIKE 'md5%' THEN 'md5' ELSE 'scram-sha-256' END)
  FROM pg_authid
