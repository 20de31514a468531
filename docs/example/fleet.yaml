# Three teams share one cluster in each of three environments.
clusters:
  main-dev: {env: dev}
  main-test: {env: test, wave: 1}
  main-prod: {env: prod, wave: 2}

teams:
  shop: {files: "teams/shop/**", names: [shop, "shop_*"], champions: [shop-lead, shop-dev]}
  billing: {files: "teams/billing/**", names: [billing, "billing_*"], champions: [billing-lead, billing-dev]}
  hr: {files: "teams/hr/**", names: [hr, "hr_*"], champions: [hr-lead, hr-dev]}

# Use the names of the operators' certificates.
approvers:
  sre: [sre-1, sre-2]
  security: [security-1, security-2]
  platform: [dba-1, dba-2]

people:
  shop-lead: {github: example-shop-lead}
  shop-dev: {github: example-shop-dev}
  billing-lead: {github: example-billing-lead}
  billing-dev: {github: example-billing-dev}
  hr-lead: {github: example-hr-lead}
  hr-dev: {github: example-hr-dev}
  sre-1: {github: example-sre-1}
  sre-2: {github: example-sre-2}
  security-1: {github: example-security-1}
  security-2: {github: example-security-2}
  dba-1: {github: example-dba-1}
  dba-2: {github: example-dba-2}

environments:
  test: {approvals: [champion], revocations: []}
  prod:
    approvals: [champion, sre, security]
    revocations: [champion]
    ticket: '[A-Z]+-[0-9]+'
