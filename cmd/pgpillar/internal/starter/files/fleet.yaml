# yaml-language-server: $schema=.schemas/fleet.json

# To make each change to prod wait for an approval, remove the # from these lines. Then list every env except dev there.
# environments:
#   test: {}
#   prod: {approvals: [platform]}

# Every cluster is listed here, with its env. `pgpillar dev` runs the one called dev.
# A cluster of env dev gets the example in shop.sls.
clusters:
  dev:
    env: dev
