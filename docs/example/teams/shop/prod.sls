pgpillar:
  users:
    shop_reports: {password: {generate: true}, member_of: shop_ro}
