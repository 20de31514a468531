# Which files each cluster gets. The keys are Salt targets, such as 'billing-*' or 'G@env:prod'.
base:
  # The example is only for trying things out. A real server may have a shop of its own.
  'G@env:dev':
    - shop
