- name: everything
  source: "shop.*"
  excludeSources: ["*_tmp"]
  sql: { table: "replica.${table}" }

# An exact name beats the wildcard.
- name: suppliers
  source: shop.suppliers
  exclude: [api_token]
  sql: { table: replica.vendors }
