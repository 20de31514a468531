#!jinja|yaml|gpg
# yaml-language-server: $schema=.schemas/pillar.json
pgpillar:
  users:
    shop_app:
      member_of: shop_rw
      # For a password, paste the output of `pgpillar secret encrypt --indent 8` below:
      # password: |

  groups:
    shop_owner: {}
    shop_rw: {}
    shop_ro: {}

  databases:
    shop:
      owner: shop_owner
      schemas:
        sales: {owner: shop_owner}

  grants:
    shop_reads: {to: shop_ro, database: shop, schemas: sales, access: read}
    shop_writes: {to: shop_rw, database: shop, schemas: sales, access: write}
    shop_is_closed: {to: public, database: shop, privileges: {database: []}}
