-- A shop that rents out films, with what makes a real schema hard to load.
CREATE SCHEMA shop;
SET search_path = shop;
CREATE TYPE rating AS ENUM ('G', 'PG-13', 'R');
CREATE DOMAIN year AS int CHECK (VALUE BETWEEN 1901 AND 2155);
CREATE TABLE language (language_id serial PRIMARY KEY, name char(20) NOT NULL);
CREATE TABLE film (
  film_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  title text NOT NULL,
  release_year year,
  language_id int NOT NULL REFERENCES language ON UPDATE CASCADE,
  sequel_id int REFERENCES film,
  rate numeric(4, 2) NOT NULL DEFAULT 4.99,
  double_rate numeric GENERATED ALWAYS AS (rate * 2) STORED,
  rating rating DEFAULT 'G',
  features text[],
  fulltext tsvector NOT NULL,
  poster bytea
);
-- Each requires the other.
CREATE TABLE store (store_id int PRIMARY KEY, manager_id int NOT NULL);
CREATE TABLE staff (staff_id int PRIMARY KEY, store_id int NOT NULL REFERENCES store, active boolean);
ALTER TABLE store ADD CONSTRAINT store_manager FOREIGN KEY (manager_id) REFERENCES staff;
-- One side may be null.
CREATE TABLE customer (customer_id int PRIMARY KEY, store_id int NOT NULL REFERENCES store, last_rental_id int);
CREATE TABLE rental (
  rental_id int PRIMARY KEY,
  customer_id int NOT NULL REFERENCES customer,
  film_id int NOT NULL REFERENCES film,
  period tsrange
);
ALTER TABLE customer ADD FOREIGN KEY (last_rental_id) REFERENCES rental;
-- Its foreign keys are on its partitions alone, and its name comes before its parent's.
CREATE TABLE payment (
  payment_id int,
  paid_at timestamptz,
  rental_id int NOT NULL,
  amount numeric(5, 2),
  PRIMARY KEY (paid_at, payment_id)
) PARTITION BY RANGE (paid_at);
CREATE TABLE payment_early PARTITION OF payment FOR VALUES FROM (MINVALUE) TO ('2024-01-10');
CREATE TABLE payment_late PARTITION OF payment DEFAULT;
ALTER TABLE payment_early ADD FOREIGN KEY (rental_id) REFERENCES rental;
ALTER TABLE payment_late ADD FOREIGN KEY (rental_id) REFERENCES rental;
CREATE TABLE visit (page text, seen date);
CREATE TABLE "GiftCard" ("cardId" uuid PRIMARY KEY, "Face Value" numeric);
CREATE TABLE wish (wish_id bigint PRIMARY KEY, note text);
CREATE VIEW film_list AS SELECT film_id, title FROM film;
CREATE MATERIALIZED VIEW takings AS SELECT sum(amount) FROM payment;
