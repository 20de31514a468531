# Each team's init.sls goes to every cluster, and its prod.sls only to production.
base:
  '*':
    - teams.shop
    - teams.billing
    - teams.hr
  'G@env:prod':
    - teams.*.prod
