SELECT rolname AS role, rolpassword AS stored FROM pg_authid WHERE rolpassword IS NOT NULL
