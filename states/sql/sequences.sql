-- The sequences that belong to a table's column. One that is not serial serves an identity column.
SELECT objid AS child, refobjid AS parent, deptype = 'a' AS serial
  FROM pg_depend
 WHERE classid = '1259' AND objid = ANY (ARRAY(SELECT seqrelid FROM pg_sequence)) AND refclassid = '1259' AND deptype = ANY ('{a,i}')
