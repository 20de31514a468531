# Every cluster is listed here. `pgpillar dev` runs the one called dev.
clusters:
  dev:
    env: dev
