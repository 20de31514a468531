-- What belongs to an extension.
SELECT classid AS catalog, array_agg(objid) AS oids FROM pg_depend WHERE refclassid = '3079' AND deptype = 'e' GROUP BY classid
