CREATE TABLE customers (
  id bigint PRIMARY KEY,
  tier text NOT NULL,
  attributes jsonb
);

CREATE TABLE orders (
  id bigint PRIMARY KEY,
  customer_id bigint NOT NULL REFERENCES customers,
  day date NOT NULL,
  status text NOT NULL
);

CREATE TABLE order_lines (
  order_id bigint REFERENCES orders,
  line_no integer,
  sku text NOT NULL,
  qty integer NOT NULL,
  PRIMARY KEY (order_id, line_no)
);
