pgpillar:
  groups:
<<- range .Databases>>
    <<.>>_owner: {}
    <<.>>_read: {}
    <<.>>_write: {}
<<- end>>
  databases:
<<- range .Databases>>
    <<.>>: {owner: <<.>>_owner}
<<- end>>
  grants:
<<- range .Databases>>
    <<.>>_reads:
      to: <<.>>_read
      database: <<.>>
      schemas: [<<join $.Schemas ", ">>]
      privileges: {database: connect, schema: usage, tables: select}
    <<.>>_writes:
      to: <<.>>_write
      database: <<.>>
      schemas: [<<join $.Schemas ", ">>]
      privileges: {database: connect, schema: usage, tables: [select, insert, update, delete]}
<<- end>>
  users:
<<- range .Logins>>
    <<.Name>>: {member_of: [<<index .Groups 0>>, <<index .Groups 1>>]}
<<- end>>
