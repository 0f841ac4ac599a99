-- an order with its items
WITH new_order AS (INSERT INTO orders (customer_id, status) VALUES (3, 'paid') RETURNING id)
INSERT INTO order_item (order_id, line_no, product_id, quantity, unit_price)
SELECT new_order.id, v.n, p.id, v.quantity, p.price FROM new_order CROSS JOIN (VALUES (1, 'KET-1', 1), (2, 'TEA-2', 6)) v(n, sku, quantity) JOIN product p USING (sku)
RETURNING order_id, line_no, line_total

-- a link in VALUES
WITH o AS (INSERT INTO orders (customer_id) VALUES (5) RETURNING *)
INSERT INTO order_item (order_id, line_no, product_id, unit_price) VALUES ((SELECT id FROM o), 1, 1, 30), ((SELECT id FROM o), 2, 2, 20)

-- three generations, and a SELECT at the end
WITH c AS (INSERT INTO customer (name, email) VALUES ('Nia', 'nia@x.io') RETURNING id),
o AS (INSERT INTO orders (customer_id) SELECT id FROM c RETURNING id, customer_id),
i AS (INSERT INTO order_item (order_id, line_no, product_id, unit_price) SELECT id, 1, 1, 34.5 FROM o)
SELECT id AS order_id, customer_id FROM o

-- a link by a later lookup
INSERT INTO customer (name, email) VALUES ('Nia', 'nia@x.io');
INSERT INTO orders (customer_id, note) VALUES ((SELECT id FROM customer WHERE email = 'nia@x.io'), 'welcome');
INSERT INTO payment (order_id, paid) SELECT o.id, 10 FROM orders o JOIN customer c ON c.id = o.customer_id WHERE c.email = 'nia@x.io'

-- links to several new rows
WITH c AS (INSERT INTO customer (name, email) SELECT 'Guest ' || n, 'guest' || n || '@x.io' FROM generate_series(1, 3) n RETURNING id, name)
INSERT INTO ticket (customer_id, subject) SELECT id, 'Welcome ' || name FROM c

-- old rows link to a new one
INSERT INTO customer (name, email) VALUES ('Holding', 'holding@x.io');
UPDATE orders SET customer_id = (SELECT id FROM customer WHERE name = 'Holding') WHERE status = 'draft'

-- a link within one table
WITH boss AS (INSERT INTO customer (name, email) VALUES ('Boss', 'boss@x.io') RETURNING id)
INSERT INTO customer (name, email, referred_by) SELECT 'Friend', 'friend@x.io', id FROM boss

-- an order split in two
WITH split AS (INSERT INTO orders (customer_id, status) SELECT customer_id, status FROM orders WHERE id = 8 RETURNING id)
UPDATE order_item SET order_id = split.id, line_no = 1 FROM split WHERE order_id = 8 AND line_no = 2

-- a link to a uuid
WITH t AS (INSERT INTO ticket (subject) VALUES ('Hello') RETURNING id) INSERT INTO reply (ticket_id, body) SELECT id, 'Hi' FROM t

-- a link from an upsert
WITH c AS (INSERT INTO customer (name, email) VALUES ('Bo', 'bo@example.com'), ('Pat', 'pat@x.io') ON CONFLICT (email) DO UPDATE SET name = excluded.name RETURNING id)
INSERT INTO orders (customer_id) SELECT id FROM c

-- a new order's total from its new items
INSERT INTO orders (customer_id, note) VALUES (5, 'phoned in');
INSERT INTO order_item (order_id, line_no, product_id, quantity, unit_price)
SELECT o.id, row_number() OVER (ORDER BY p.sku), p.id, 2, p.price FROM orders o, product p WHERE o.note = 'phoned in' AND p.category_code = 'tea';
UPDATE orders o SET total = (SELECT sum(line_total) FROM order_item WHERE order_id = o.id) WHERE note = 'phoned in'

-- an old key beside a new row
INSERT INTO customer (name, email) VALUES ('Nia', 'nia@x.io');
UPDATE customer SET credit = credit + 1 WHERE id = 2

-- a merge of two customers
START TRANSACTION;
UPDATE orders SET customer_id = 1 WHERE customer_id = 6;
UPDATE ticket SET customer_id = 1 WHERE customer_id = 6;
UPDATE customer k SET credit = k.credit + d.credit, tags = ARRAY(SELECT DISTINCT unnest(k.tags || d.tags) ORDER BY 1), profile = d.profile || k.profile
FROM customer d WHERE k.id = 1 AND d.id = 6;
DELETE FROM customer WHERE id = 6;
COMMIT

-- the survivor takes the other's address
DELETE FROM customer WHERE id = 6;
UPDATE customer SET email = 'ada.l@example.com' WHERE id = 1

-- a swap by way of a third value
UPDATE product SET sku = 'TMP' WHERE id = 1;
UPDATE product SET sku = 'KET-1' WHERE id = 2;
UPDATE product SET sku = 'TEA-1' WHERE id = 1

-- a freed value goes to a new row
UPDATE product SET sku = 'KET-0' WHERE sku = 'KET-1';
INSERT INTO product (sku, name, price) VALUES ('KET-1', 'New Kettle', 40)

-- one row twice
UPDATE product SET price = price + 1 WHERE id = 1;
UPDATE product SET price = price * 2, stock = stock - 1 WHERE price = 35.50 RETURNING stock_value

-- a later statement sees a generated column
UPDATE order_item SET quantity = 10 WHERE order_id = 4;
UPDATE orders SET total = (SELECT sum(line_total) FROM order_item WHERE order_id = 4) WHERE id = 4

-- a later statement sees a rounded value
UPDATE product SET price = 1.005 WHERE id = 1;
UPDATE product SET description = price::text WHERE id = 1

-- a later statement sees a cascade
DELETE FROM orders WHERE id = 8;
UPDATE product p SET stock = (SELECT count(*) FROM order_item WHERE product_id = p.id)

-- a later statement sees a cascaded key
UPDATE category SET code = 'brew' WHERE code = 'tea';
UPDATE product SET stock = stock + 1 WHERE category_code = 'brew'

-- a view after a change to its table
-- refused: sql_not_allowed
UPDATE product SET stock = 0 WHERE id = 1;
DELETE FROM warehouse.bin WHERE product_id NOT IN (SELECT id FROM in_stock)

-- inserted, then updated
INSERT INTO product (sku, name, price) VALUES ('NEW-1', 'Whisk', 5);
UPDATE product SET stock = 9 WHERE sku = 'NEW-1'

-- inserted, then deleted
INSERT INTO category VALUES ('tmp', 'For a moment', NULL), ('kept', 'For good', NULL);
DELETE FROM category WHERE code = 'tmp'

-- updated, then deleted
UPDATE orders SET note = 'going' WHERE id = 6;
DELETE FROM orders WHERE note = 'going' RETURNING note

-- set to NULL by a cascade, then deleted
DELETE FROM customer WHERE id = 2;
DELETE FROM customer WHERE id = 4

-- an order's items replaced
DELETE FROM order_item WHERE order_id = 7;
INSERT INTO order_item (order_id, line_no, product_id, quantity, unit_price) VALUES (7, 1, 2, 3, 19.99), (7, 3, 4, 1, 8.75)

-- a category replaced under its children
DELETE FROM category WHERE code = 'home';
INSERT INTO category VALUES ('home', 'House', NULL)

-- rows moved to another table
WITH gone AS (DELETE FROM orders WHERE status = 'cancelled' RETURNING *)
INSERT INTO event (day, kind, payload) SELECT placed_at::date, 'archived', jsonb_build_object('order', id, 'total', total) FROM gone

-- parts of one statement share a snapshot
WITH raised AS (UPDATE product SET price = price + 100 WHERE id = 1 RETURNING id, price)
INSERT INTO event (day, kind, payload) SELECT '2025-06-01', 'price', jsonb_build_array(p.price, r.price) FROM raised r JOIN product p USING (id)

-- a cancellation that restocks
WITH cancelled AS (UPDATE orders SET status = 'cancelled' WHERE id IN (7, 8) RETURNING id),
back AS (SELECT product_id, sum(quantity) AS n FROM order_item WHERE order_id IN (SELECT id FROM cancelled) GROUP BY 1)
UPDATE product SET stock = stock + back.n FROM back WHERE back.product_id = product.id

-- a count of what was deleted
WITH gone AS (DELETE FROM event WHERE kind = 'review' RETURNING 1) SELECT count(*) FROM gone

-- a recursive selection
WITH RECURSIVE sub AS (SELECT code FROM category WHERE code = 'kitchen' UNION ALL SELECT c.code FROM category c JOIN sub ON c.parent_code = sub.code)
UPDATE product SET price = ceil(price) - 0.01 WHERE category_code IN (SELECT code FROM sub)

-- a statement that finds nothing, and a check at the end
DELETE FROM reply WHERE body = 'Nothing';
UPDATE ticket SET priority = 2 WHERE priority > 2;
SELECT priority, count(*) FROM ticket GROUP BY 1;

-- children moved off a parent that restricts
INSERT INTO category VALUES ('outdoor', 'Outdoor', 'home');
UPDATE product SET category_code = 'outdoor' WHERE category_code = 'garden';
DELETE FROM category WHERE code = 'garden'

-- moved between partitions, then changed
UPDATE event SET day = '2024-03-10' WHERE day = '2025-03-10';
UPDATE event SET points = -points WHERE day = '2024-03-10'

-- now() is one moment
UPDATE orders SET shipped_at = now() WHERE id = 7;
UPDATE orders SET status = 'shipped' WHERE shipped_at = now()
