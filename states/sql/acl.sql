-- What ACL(...) stands for in the other queries. Roles come as OIDs, since a database of another encoding garbles their names.
ARRAY(SELECT ARRAY[grantor::text, grantee::text, privilege_type, is_grantable::text] FROM aclexplode(ACL))
