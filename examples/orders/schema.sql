CREATE TABLE orders (
  id text PRIMARY KEY,
  status text NOT NULL,
  quantity integer NOT NULL,
  total numeric(38, 5) NOT NULL,
  placed_at timestamptz NOT NULL
);

CREATE TABLE orders_log (
  changed_at timestamptz NOT NULL,
  operation text NOT NULL,
  id text NOT NULL,
  status text,
  quantity integer
);
