# Every cluster is listed here. `pgpillar dev` runs the one called dev.
# Give each real cluster its env: one without it counts as dev, and gets the example in shop.sls.
clusters:
  dev:
    env: dev
