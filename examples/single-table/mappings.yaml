- name: customers
  source: Shop
  keyTemplates: { PK: "CUSTOMER#{id}", SK: PROFILE }
  restColumn: attributes
  sql: { table: customers }

- name: orders
  source: Shop
  keyTemplates: { PK: "CUSTOMER#{customer_id}", SK: "ORDER#{day}#{id}" }
  exclude: [lines]
  sql: { table: orders }

- name: order-lines
  source: Shop
  keyTemplates: { PK: "CUSTOMER#{customer_id}", SK: "ORDER#{day}#{order_id}" }
  explode: { from: lines, as: line, index: line_no }
  columns:
    order_id: order_id
    line_no: line_no
    sku: line.sku
    qty: line.qty
  sql: { table: order_lines }
