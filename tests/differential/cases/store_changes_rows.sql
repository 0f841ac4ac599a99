-- an enum
UPDATE customer SET tier = 'gold' WHERE tier = 'silver'

-- an enum by CASE
UPDATE customer SET tier = (CASE WHEN credit > 20 THEN 'gold' WHEN credit > 0 THEN 'silver' ELSE 'bronze' END)::tier

-- a domain and a generated column
UPDATE product SET price = price * 0.85, stock = stock + 5 WHERE category_code = 'tea' RETURNING sku, price, stock_value

-- tidy names
UPDATE customer SET name = initcap(trim(name)), email = lower(email) WHERE name <> trim(name) OR email <> lower(email)

-- array functions
UPDATE customer SET tags = array_append(array_remove(tags, 'trial'), 'member') WHERE 'trial' = ANY(tags)

-- array literals
UPDATE customer SET tags = tags || ARRAY['a,b', 'q"uote', NULL, 'NULL', ''] WHERE id = 1;
UPDATE product SET sizes = '{}' WHERE sku = 'TEA-1';
UPDATE ticket SET channels = channels || 'phone'::channel WHERE priority = 3

-- an array's element
-- refused: sql_not_allowed
UPDATE product SET sizes[1] = 3 WHERE sku = 'TEA-2'

-- jsonb_set
UPDATE customer SET profile = jsonb_set(profile, '{prefs,news}', 'false'::jsonb, true) WHERE profile->'prefs'->>'news' = 'true'

-- JSON merged and trimmed
UPDATE product SET attributes = (COALESCE(attributes, '{}') - 'color') || jsonb_build_object('sale', true, 'was', price)

-- a JSON subscript
-- refused: sql_not_allowed
UPDATE customer SET profile['city'] = '"Paris"' WHERE id = 2

-- JSON's null is not SQL's
UPDATE setting SET value = 'null' WHERE key = 'beta'

-- the clock
UPDATE orders SET status = 'shipped', shipped_at = now() WHERE status = 'paid' RETURNING id, shipped_at

-- dates and intervals
UPDATE ticket SET due = COALESCE(due, CURRENT_DATE) + 7, spent = spent + interval '1 month -15 minutes'

-- a time with an offset
UPDATE orders SET placed_at = '2024-06-01 12:00:00+05:30' WHERE id = 4

-- DEFAULT
UPDATE customer SET tier = DEFAULT, tags = DEFAULT WHERE id = 1;
UPDATE orders SET discount = DEFAULT WHERE discount > 0

-- a row of values
UPDATE product SET (name, weight, description) = ('Kettle', 1.1, NULL) WHERE id = 1

-- casts on assignment
UPDATE product SET stock = stock * 1.5, description = price, weight = weight / 3, price = '7.005' WHERE stock > 5

-- spaces past the length are dropped
UPDATE category SET name = 'Garden tools            ' WHERE code = 'garden';
UPDATE "PriceList" SET currency = 'X' WHERE "Id" = 2

-- booleans
UPDATE ONLY customer SET active = NOT active WHERE born IS NULL OR active IS FALSE

-- odd texts
UPDATE orders SET note = E'tab\t "quoted" \\ \n;--' || $$ it's 😀 $$ WHERE id = 1;
UPDATE orders SET note = '' WHERE id = 2

-- totals from an aggregate
UPDATE orders o SET total = s.total * (100 - o.discount) / 100
FROM (SELECT order_id, SUM(line_total) AS total FROM order_item GROUP BY order_id) s WHERE s.order_id = o.id

-- from the table itself
UPDATE customer c SET tier = r.tier FROM customer r WHERE r.id = c.referred_by RETURNING c.id, c.tier, r.name

-- an aggregate over the table itself
UPDATE product SET price = (SELECT avg(price) FROM product) WHERE price < (SELECT avg(price) FROM product)

-- a subquery that finds nothing
UPDATE orders SET note = (SELECT subject FROM ticket t WHERE t.customer_id = orders.customer_id)

-- a function from the configuration
UPDATE product SET description = slugify(name) WHERE description IS NULL

-- from a view
UPDATE warehouse.bin SET units = units - 1 WHERE product_id IN (SELECT id FROM in_stock)

-- a swap under a deferrable constraint
UPDATE "PriceList" SET "order" = CASE "order" WHEN 1 THEN 2 ELSE 1 END WHERE "order" IN (1, 2)

-- a new default under a partial index
UPDATE "PriceList" SET "isDefault" = false WHERE "Id" = 1;
UPDATE "PriceList" SET "isDefault" = true WHERE "Id" = 2

-- within partitions
UPDATE event SET points = points + 5 WHERE kind = 'login'

-- across partitions
UPDATE event SET day = day + 1 WHERE day = '2024-12-31' RETURNING *

-- what only the other partition forbids
UPDATE event SET points = -1 WHERE day < '2025-01-01'

-- into both partitions
INSERT INTO event (day, kind, payload) VALUES ('2024-05-05', 'signup', '{"a": [1, 2.50]}'), ('2025-05-05', 'signup', NULL) RETURNING id, day

-- out of a partition
DELETE FROM event WHERE day < DATE '2025-01-01'

-- a whole table
DELETE FROM reply

-- defaults
INSERT INTO customer (name, email) VALUES ('Ivy', 'ivy@example.com') RETURNING id, tier, tags, credit, created_at

-- DEFAULT among values
INSERT INTO customer (id, name, email, tier, tags, profile) VALUES (DEFAULT, 'Jo', 'jo@x.io', DEFAULT, '{a,b}', '{"x": 1}'), (DEFAULT, 'Kim', 'kim@x.io', 'gold', ARRAY['c'], DEFAULT)

-- an address that only another tenant has
INSERT INTO customer (name, email) VALUES ('Twin', 'theirs@example.com')

-- an identity
INSERT INTO product (sku, name, price, stock) VALUES ('NEW-1', 'Whisk', 4.999, 3) RETURNING id, stock_value

-- an identity that is given
INSERT INTO orders (id, customer_id, placed_at) VALUES (50, 1, '2025-01-01')

-- uuids
INSERT INTO ticket (subject) VALUES ('By default');
INSERT INTO ticket (id, subject, channels) VALUES (gen_random_uuid(), 'By a call', '{chat,mail}') RETURNING id

-- untyped literals in a SELECT
INSERT INTO orders (customer_id, status, placed_at, note) SELECT id, 'paid', '2025-03-01', NULL FROM customer WHERE tier = 'gold'

-- a copy of a row
INSERT INTO product (sku, name, category_code, price, sizes, attributes) SELECT sku || '-B', name, category_code, price, sizes, attributes FROM product WHERE category_code = 'wear'

-- unless it exists
INSERT INTO category (code, name) SELECT v.code, initcap(v.code) FROM (VALUES ('tea'), ('toys')) v(code) WHERE NOT EXISTS (SELECT 1 FROM category c WHERE c.code = v.code)

-- an upsert that adds up
INSERT INTO warehouse.bin AS b (site, product_id, units) VALUES ('north', 1, 5), ('east', 1, 5)
ON CONFLICT (site, product_id) DO UPDATE SET units = b.units + excluded.units RETURNING site, units

-- an upsert with a condition
INSERT INTO product (sku, name, price) VALUES ('KET-1', 'x', 30), ('TEA-1', 'x', 30), ('NEW-1', 'Whisk', 30)
ON CONFLICT (sku) DO UPDATE SET price = EXCLUDED.price WHERE product.price < EXCLUDED.price RETURNING id, sku

-- an upsert by a constraint's name
INSERT INTO customer (name, email) VALUES ('Bo C.', 'bo@example.com') ON CONFLICT ON CONSTRAINT customer_email_key DO UPDATE SET name = EXCLUDED.name

-- an upsert on a key that is unique in each tenant
INSERT INTO customer (name, email, credit) VALUES ('Bo', 'bo@example.com', 5), ('Lu', 'lu@example.com', 5) ON CONFLICT (email) DO UPDATE SET credit = customer.credit + EXCLUDED.credit

-- an upsert on a primary key with the tenant in it
INSERT INTO setting (key, value) VALUES ('theme', '"light"'), ('locale', '"de"') ON CONFLICT (key) DO UPDATE SET value = EXCLUDED.value

-- an upsert on an expression
INSERT INTO "PriceList" ("Id", "displayName", "order") VALUES (9, 'TRADE', 9) ON CONFLICT (lower("displayName")) DO UPDATE SET "displayName" = excluded."displayName"

-- an upsert on a partial index
INSERT INTO "PriceList" VALUES (9, 'Shop', 9, 'EUR', true) ON CONFLICT (currency) WHERE "isDefault" DO UPDATE SET "displayName" = excluded."displayName"

-- DO NOTHING with a duplicate among the new rows
INSERT INTO category (code, name) VALUES ('toys', 'First'), ('toys', 'Second'), ('tea', 'Third') ON CONFLICT (code) DO NOTHING RETURNING name

-- parameters of many types
-- params: ["Mo", "mo@x.io", "silver", ["a", "b c"], {"k": [1, null]}, 12.5, null, false]
INSERT INTO customer (name, email, tier, tags, profile, credit, born, active) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)

-- arrays as parameters
-- params: [["KET-1", "TEA-1"], [1, 2]]
UPDATE product p SET stock = u.n FROM unnest($1::text[], $2::int[]) AS u(sku, n) WHERE p.sku = u.sku

-- a cascade two deep, and SET NULL
DELETE FROM customer WHERE id = 4

-- a cascade from a uuid
DELETE FROM ticket WHERE id = '00000000-0000-4000-8000-000000000001' RETURNING *

-- a cascade into another schema
DELETE FROM product WHERE sku = 'OLD-1'

-- a referrer and those whom they referred
DELETE FROM customer WHERE id IN (2, 4, 7)

-- a new key that cascades
UPDATE category SET code = 'cooking' WHERE code = 'kitchen'

-- new keys for a parent and its child
UPDATE category SET code = upper(code) WHERE code IN ('home', 'kitchen', 'tea')

-- a new key that cascades into a key
UPDATE orders SET id = 80 WHERE id = 8

-- a join that finds a row twice
DELETE FROM orders o USING order_item i WHERE i.order_id = o.id AND o.customer_id = 7 RETURNING o.id
