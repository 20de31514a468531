pgpillar:
  groups:
    billing_owner: {}
    billing_ro: {}
  users:
    billing_app: {password: {generate: true}}
  databases:
    billing:
      owner: billing_owner
      schemas: {app: {owner: billing_owner}}
  grants:
    billing_reads: {to: billing_ro, database: billing, schemas: app, access: read}
    billing_writes: {to: billing_app, database: billing, schemas: app, access: write}
