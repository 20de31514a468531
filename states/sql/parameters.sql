-- As for others. The bootstrap superuser stands in for a parameter's owner.
SELECT 'PARAMETER ' || quote_ident(parname) AS object, '10' AS owner, ACL(paracl) AS acl FROM pg_parameter_acl ORDER BY 1
