-- NOT NULL
-- refused: constraint_violation
UPDATE ticket SET subject = NULL WHERE priority = 1

-- a CHECK
-- refused: constraint_violation
UPDATE warehouse.bin SET units = 1; UPDATE order_item SET quantity = quantity - 1

-- a CHECK that a later statement would put right
-- refused: constraint_violation
UPDATE ticket SET priority = 9; UPDATE ticket SET priority = 2

-- a CHECK on a table with an updated_at trigger, on insert
-- refused: constraint_violation
INSERT INTO orders (customer_id, shipped_at) VALUES (1, '2020-01-01')

-- a domain's CHECK
-- refused: constraint_violation or invalid_input
UPDATE order_item SET unit_price = -1

-- a duplicate key
-- refused: constraint_violation
INSERT INTO category VALUES ('tea', 'Again', NULL)

-- a duplicate among the new rows
-- refused: constraint_violation
INSERT INTO product (sku, name, price) VALUES ('A', 'a', 1), ('A', 'b', 1)

-- a duplicate within the tenant
-- refused: constraint_violation
INSERT INTO customer (name, email) VALUES ('Bo', 'bo@example.com')

-- a duplicate under an expression index
-- refused: constraint_violation
UPDATE "PriceList" SET "displayName" = 'RETAIL' WHERE "Id" = 2

-- a duplicate under a partial index
-- refused: constraint_violation
UPDATE "PriceList" SET "isDefault" = true WHERE "Id" = 2

-- a swap of unique values in one statement
-- refused: constraint_violation or sql_not_allowed
UPDATE order_item SET line_no = 3 - line_no WHERE order_id = 1

-- a conflict on another key than the named one
-- refused: constraint_violation
INSERT INTO "PriceList" VALUES (9, 'Retail', 9) ON CONFLICT ("Id") DO NOTHING

-- an upsert that reaches a row twice
-- refused: invalid_input or constraint_violation
INSERT INTO category (code, name) VALUES ('tea', 'One'), ('tea', 'Two') ON CONFLICT (code) DO UPDATE SET name = excluded.name

-- an upsert on what isn't unique
-- refused: invalid_input
INSERT INTO category (code, name) VALUES ('new', 'One') ON CONFLICT (name) DO NOTHING

-- a missing parent
-- refused: constraint_violation
INSERT INTO orders (customer_id) VALUES (99)

-- another tenant's parent
-- refused: constraint_violation
UPDATE ticket SET customer_id = 101

-- a parent that an earlier statement deleted
-- refused: constraint_violation
DELETE FROM customer WHERE id = 5; INSERT INTO orders (customer_id) VALUES (5)

-- RESTRICT
-- refused: has_dependents or constraint_violation
DELETE FROM category WHERE code = 'tea'

-- a new key for a parent that is still needed
-- refused: has_dependents or constraint_violation
UPDATE ticket SET id = gen_random_uuid() WHERE priority = 1

-- a cascade into a table that grants no delete
-- refused: has_dependents
DELETE FROM customer WHERE id = 1

-- a cascade into an undeclared table
-- refused: has_dependents
DELETE FROM category WHERE code = 'legacy'

-- no partition
-- refused: constraint_violation
INSERT INTO event (day, kind) VALUES ('2030-01-01', 'late')

-- the new partition's CHECK
-- refused: constraint_violation
UPDATE event SET day = '2025-06-01' WHERE kind = 'refund'

-- a number that is too large
-- refused: invalid_input
UPDATE orders SET total = total * 1e9

-- a type that assignment doesn't cast
-- refused: invalid_input
UPDATE product SET stock = '5'::text

-- text for an enum
-- refused: invalid_input
UPDATE customer SET tier = CASE WHEN active THEN 'gold' ELSE 'bronze' END

-- a column twice
-- refused: invalid_input
UPDATE product SET stock = 1, stock = 2

-- too few values
-- refused: invalid_input
INSERT INTO category (code, name) VALUES ('x')

-- an aggregate in SET
-- refused: invalid_input
UPDATE product SET stock = max(stock)

-- an aggregate in RETURNING
-- refused: invalid_input
UPDATE product SET stock = 1 RETURNING count(*)

-- a window in SET
-- refused: invalid_input
UPDATE product SET stock = row_number() OVER (ORDER BY id)

-- a set in SET
-- refused: invalid_input or sql_not_allowed
UPDATE product SET stock = generate_series(1, 1)

-- a subquery with two rows
-- refused: invalid_input
UPDATE ticket SET customer_id = (SELECT id FROM customer WHERE name = 'Ada Lovelace')

-- UPDATE with LIMIT
-- refused: invalid_input or sql_not_allowed
UPDATE product SET stock = 1 LIMIT 1

-- no row matches
-- refused: no_change
DELETE FROM customer WHERE id = 101

-- already as asked
-- refused: no_change
UPDATE customer SET tier = 'gold', credit = credit + 0.001 WHERE tier = 'gold'

-- there and back
-- refused: no_change
UPDATE product SET stock = stock + 1; UPDATE product SET stock = stock - 1

-- a new key in text
-- refused: sql_not_allowed
WITH o AS (INSERT INTO orders (customer_id) VALUES (1) RETURNING id) INSERT INTO ticket (subject) SELECT 'Order ' || id FROM o

-- a new key in a column that is no foreign key
-- refused: sql_not_allowed
WITH c AS (INSERT INTO customer (name, email) VALUES ('a', 'a@b.c') RETURNING id) UPDATE product SET stock = c.id FROM c

-- a new key in a condition that neither its likely value nor a distant one meets
INSERT INTO customer (name, email) VALUES ('a', 'a@b.c'); UPDATE customer SET credit = 1 WHERE id % 1000 = 777

-- a new key against a threshold
-- refused: sql_not_allowed
INSERT INTO customer (name, email) VALUES ('a', 'a@b.c'); UPDATE customer SET credit = 1 WHERE id BETWEEN 2010000000 AND 2010009999

-- a generated column
-- refused: sql_not_allowed or invalid_input
UPDATE product SET stock_value = 1

-- a column that isn't granted
-- refused: sql_not_allowed
UPDATE customer SET updated_at = now()

-- an operation that isn't granted
-- refused: sql_not_allowed
DELETE FROM payment

-- an update that isn't granted, as an upsert
-- refused: sql_not_allowed
INSERT INTO payment (id, order_id) VALUES (1, 1) ON CONFLICT (id) DO UPDATE SET paid = 0

-- a write to a view
-- refused: sql_not_allowed
UPDATE in_stock SET price = 1

-- a sequence
-- refused: sql_not_allowed
INSERT INTO reply (id, ticket_id) SELECT nextval('reply_id_seq'), id FROM ticket

-- MERGE
-- refused: sql_not_allowed
MERGE INTO category c USING (VALUES ('tea')) v(code) ON c.code = v.code WHEN MATCHED THEN UPDATE SET name = 'Tea'

-- TRUNCATE
-- refused: sql_not_allowed
TRUNCATE reply

-- DDL after a write
-- refused: sql_not_allowed
DELETE FROM reply; ALTER TABLE reply ADD extra int

-- a temporary table
-- refused: sql_not_allowed
CREATE TEMP TABLE ids AS SELECT id FROM reply; DELETE FROM reply USING ids WHERE ids.id = reply.id

-- DO
-- refused: sql_not_allowed
DO $$ BEGIN DELETE FROM reply; END $$

-- CALL
-- refused: sql_not_allowed
CALL tidy()

-- COPY
-- refused: sql_not_allowed
COPY reply TO STDOUT

-- SET
-- refused: sql_not_allowed
SET session_replication_role = replica; DELETE FROM ticket

-- LOCK
-- refused: sql_not_allowed
LOCK TABLE reply; DELETE FROM reply

-- ROLLBACK
-- refused: sql_not_allowed
BEGIN; DELETE FROM reply; ROLLBACK

-- COMMIT in the middle
-- refused: sql_not_allowed
BEGIN; DELETE FROM reply; COMMIT; DELETE FROM event
