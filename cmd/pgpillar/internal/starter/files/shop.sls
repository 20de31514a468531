#!jinja|yaml|gpg
# yaml-language-server: $schema=.schemas/pillar.json
pgpillar:
  apps:
    # The database shop, the groups shop_owner, shop_rw and shop_ro, and the users shop_app and shop_migrator.
    # `pgpillar render dev --expand` shows them. With Vault, remove `password` to have both passwords generated.
    shop: {schemas: [sales], password: false}

  users:
    shop_app:
      connection_limit: 50
      # For a password, paste the output of `pgpillar secret encrypt --indent 8` below:
      # password: |
