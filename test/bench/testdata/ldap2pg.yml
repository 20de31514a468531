version: 6
postgres:
  databases_query: [<<join .Databases ", ">>]
  schemas_query: [<<join .Schemas ", ">>]
  # Without PUBLIC, which the other tools leave alone too.
  managed_roles_query: SELECT rolname FROM pg_roles WHERE rolname ~ '^(db|user)'
privileges:
  read:
    - {type: CONNECT, on: DATABASE}
    - {type: USAGE, on: SCHEMA}
    - {type: SELECT, on: ALL TABLES IN SCHEMA}
    - {type: SELECT, on: SCHEMA DEFAULT, object: TABLES}
  write:
    - read
    - {types: [INSERT, UPDATE, DELETE], on: ALL TABLES IN SCHEMA}
    - {types: [INSERT, UPDATE, DELETE], on: SCHEMA DEFAULT, object: TABLES}
  # It revokes an owner's own rights unless they are declared.
  own:
    - {type: CONNECT, on: DATABASE}
    - {type: USAGE, on: SCHEMA}
    - {types: [SELECT, INSERT, UPDATE, DELETE], on: ALL TABLES IN SCHEMA}
rules:
  - roles:
<<- range .Databases>>
      - {names: [<<.>>_owner, <<.>>_read, <<.>>_write], options: NOLOGIN, comment: ""}
<<- end>>
<<- range .Logins>>
      - {name: <<.Name>>, options: LOGIN, parents: [<<index .Groups 0>>, <<index .Groups 1>>], comment: ""}
<<- end>>
    grants:
<<- range .Databases>>
      - {privilege: own, role: <<.>>_owner, database: <<.>>}
      - {privilege: read, role: <<.>>_read, database: <<.>>, owner: <<.>>_owner}
      - {privilege: write, role: <<.>>_write, database: <<.>>, owner: <<.>>_owner}
<<- end>>
