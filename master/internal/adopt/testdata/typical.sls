#!yaml
# Imported from a live server. Passwords are left out. One that pgpillar has set must be declared
# again, and the others stay as they are.
#
# To review:
#  - a grant with no `objects` stands for default privileges. It also reaches, at the next apply,
#    what other roles than its creators make in its schemas.
#  - database "shut" allows no connections, so what it holds is not described.
#  - the comment on user.rest is left out, because it may hold a secret.
#  - user.deputy is unmanaged: it is a member of the protected role "guard".
#  - user.locked is unmanaged: its password expired before the year 1900.
#  - user.rest is unmanaged: settings that may hold a secret are left out (app.jwt_secret).
pgpillar:
  users:
    api:
      connection_limit: 50
      member_of: writers
      settings: {search_path: [$user, sales]}
      settings_in: {postgres: {work_mem: 8MB}}
    deputy: {ensure: unmanaged}
    guard: {ensure: unmanaged}
    locked: {ensure: unmanaged}
    rest: {ensure: unmanaged}
  groups:
    analysts: {}
    everywhere: {}
    latecomer: {}
    linguist: {}
    readers: {}
    shop_owner: {}
    support: {}
    writers: {}
  databases:
    postgres: {ensure: unmanaged}
    shop:
      owner: shop_owner
      encoding: UTF8
      locale: C
      locale_provider: libc
      schemas:
        sales: {owner: shop_owner}
        stock: {owner: shop_owner}
      extensions:
        hstore: {schema: public}
    shut: {encoding: UTF8, locale: C, locale_provider: libc, allow_connections: false}
  grants:
    shop_analysts_read:
      to: [analysts, readers]
      database: shop
      schemas: [sales, stock]
      access: read
    shop_analysts_tables:
      to: analysts
      database: shop
      schemas: public
      privileges: {tables: select}
      creators: guard
    shop_everywhere_future_tables:
      to: everywhere
      database: shop
      schemas: "*"
      privileges: {tables: select}
      creators: shop_owner
      future_schemas: true
      future_only: true
    shop_latecomer_future_tables:
      to: latecomer
      database: shop
      schemas: stock
      privileges: {tables: select}
      future_only: true
    shop_linguist_languages:
      to: linguist
      database: shop
      objects: plpgsql
      privileges: {languages: usage}
    shop_public_database: {to: public, database: shop, privileges: {database: []}}
    shop_public_routines:
      to: public
      database: shop
      schemas: sales
      objects: "refund(integer)"
      privileges: {routines: []}
    shop_support_columns:
      to: support
      database: shop
      schemas: sales
      objects: cards
      columns: [id, country]
      privileges: {tables: select}
    shop_support_tables:
      to: support
      database: shop
      schemas: sales
      objects:
        - t1
        - t10
        - t11
        - t12
        - t13
        - t14
        - t15
        - t16
        - t17
        - t18
        - t19
        - t2
        - t20
        - t21
        - t22
        - t23
        - t24
        - t25
        - t26
        - t27
        - t28
        - t29
        - t3
        - t30
        - t31
        - t32
        - t33
        - t34
        - t35
        - t36
        - t37
        - t38
        - t39
        - t4
        - t40
        - t5
        - t6
        - t7
        - t8
        - t9
      privileges: {database: connect, schema: usage, tables: select}
    shop_writers_routines:
      to: writers
      database: shop
      schemas: sales
      objects: "refund(integer)"
      privileges: {routines: execute}
    shop_writers_write: {to: writers, database: shop, schemas: [sales, stock], access: write}
    shut_public_database: {to: public, database: shut, privileges: {database: [connect, temporary]}}
