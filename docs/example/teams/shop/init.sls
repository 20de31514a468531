pgpillar:
  groups:
    shop_owner: {}
    shop_ro: {}
  users:
    shop_app: {password: {generate: true}}
  databases:
    shop:
      owner: shop_owner
      schemas: {app: {owner: shop_owner}}
  grants:
    shop_reads: {to: shop_ro, database: shop, schemas: app, access: read}
    shop_writes: {to: shop_app, database: shop, schemas: app, access: write}
