CREATE SCHEMA replica;

CREATE TABLE replica.products (sku text PRIMARY KEY, price numeric(10, 2) NOT NULL);

CREATE TABLE replica.stock (warehouse text, sku text, on_hand integer NOT NULL, PRIMARY KEY (warehouse, sku));

CREATE TABLE replica.vendors (id integer PRIMARY KEY, country char(2) NOT NULL);
