name: accounts
source: Accounts
hashKeySecret: tailrace/hash-key
mask:
  email: hmac
  password: drop
  phone: { method: pattern, pattern: "***-***-####" }
  card.number: { method: partial, keepLast: 4 }
sql: { table: accounts, create: true }
parquet: { prefix: accounts }
