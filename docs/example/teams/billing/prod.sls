pgpillar:
  groups:
    # The shop's reports read invoices. Only billing's own files can give that access.
    billing_ro: {members: [shop_reports]}
