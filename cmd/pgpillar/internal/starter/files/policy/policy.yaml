# yaml-language-server: $schema=../.schemas/policy.json

# Where each policy applies, and what its findings do:
#   advisory         warns
#   soft-mandatory   blocks until an authorised operator runs `pgpillar override` with a reason
#   hard-mandatory   blocks
# A policy in this folder that is not listed here is hard-mandatory in every environment.
policies:
  group_owners: {level: soft-mandatory}
  # Built-in rules are adjusted in the same way:
  # builtin.drops: {level: hard-mandatory}
  # With `environments: [prod]`, a policy runs only there. fleet.yaml must know each env that you name.

# An exception lets one resource pass one policy until it expires.
# exceptions:
#   - {policy: group_owners, address: database.legacy, owner: dba, reason: moves to a group in Q2, expires: 2030-06-01}
