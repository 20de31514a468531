<<range .Databases>>CREATE ROLE <<.>>_read; CREATE ROLE <<.>>_write;
<<end>>
<<- range .Logins>>CREATE ROLE <<.Name>> LOGIN IN ROLE <<index .Groups 0>>, <<index .Groups 1>>;
<<end>>
