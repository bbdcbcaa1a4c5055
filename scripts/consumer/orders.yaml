name: orders
source: Orders
sql: { table: orders, create: true }
parquet: { prefix: orders }
