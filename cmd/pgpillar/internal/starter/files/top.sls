# Which files each cluster gets. The keys are Salt targets, such as 'billing-*' or 'G@env:prod'.
base:
  '*':
    - shop
