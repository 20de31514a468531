-- As for others. The bootstrap superuser stands in for a parameter's owner.
SELECT 'parameters' AS class, parname AS name, '10' AS owner, ACL(paracl) AS acl FROM pg_parameter_acl ORDER BY 2
