# The current rows, in SQL, and every change, in the lake.
- name: orders
  source: Orders
  columns:
    id: id
    status: status
    quantity: { type: int }
    total: { type: "decimal(38,5)" }
    placed_at: { from: placedAt, type: timestamp }
  sql: { table: orders, create: true }
  parquet: { prefix: orders }

# Every change, in SQL.
- name: orders-log
  source: Orders
  columns:
    id: id
    status: status
    quantity: { type: int }
  sql:
    table: orders_log
    mode: log
    create: true
    operationColumn: operation
    eventTimeColumn: changed_at
