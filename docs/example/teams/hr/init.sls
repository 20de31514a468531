pgpillar:
  groups:
    hr_owner: {}
    hr_ro: {}
  users:
    hr_app: {password: {generate: true}}
  databases:
    hr:
      owner: hr_owner
      schemas: {app: {owner: hr_owner}}
  grants:
    hr_reads: {to: hr_ro, database: hr, schemas: app, access: read}
    hr_writes: {to: hr_app, database: hr, schemas: app, access: write}
