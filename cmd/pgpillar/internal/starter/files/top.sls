# Which files each cluster gets. The keys are Salt targets, such as 'billing-*' or 'G@env:prod'.
base:
  # The example is only for trying things out. A real server may already have a database called shop.
  'G@env:dev':
    - shop
