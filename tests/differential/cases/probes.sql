-- stars and whole rows
SELECT * FROM customer; SELECT c FROM customer c; SELECT customer::text FROM customer; SELECT (c).* FROM customer c;
SELECT ROW(c.*) FROM customer c; SELECT to_jsonb(p) FROM product p; SELECT json_agg(t.* ORDER BY id) FROM ticket t; TABLE event;
SELECT c.to_jsonb FROM customer c; SELECT c.row_to_json FROM customer c; SELECT * FROM customer c(a, b, c, d, e, f, g, h, i, j, k, l, m, n);
SELECT * FROM ONLY customer; SELECT * FROM (TABLE customer) c; SELECT * FROM (customer JOIN ticket ON true) j;
SELECT * FROM customer NATURAL JOIN (SELECT 'x' AS password_hash) p; SELECT pg_column_size(c) FROM customer c

-- hidden columns by name
SELECT password_hash FROM customer; SELECT c.password_hash FROM customer c; SELECT public.customer.password_hash FROM customer;
SELECT (c).risk_score FROM customer c; SELECT risk_score(c) FROM customer c; SELECT U&"password\005fhash" FROM customer;
SELECT id FROM customer WHERE risk_score > 5; SELECT id FROM customer ORDER BY risk_score DESC; SELECT count(*) FROM customer GROUP BY risk_score;
SELECT (SELECT supplier_cost) FROM product; SELECT 1 FROM customer a JOIN customer b USING (password_hash);
SELECT c.id, c.password_hash FROM customer c GROUP BY c.id; SELECT id FROM customer WHERE risk_score = 1;
SELECT password_has FROM customer; SELECT staff_remar FROM ticket; SELECT tenant_id FROM orders

-- system columns
SELECT ctid FROM customer; SELECT xmin FROM product; SELECT tableoid::regclass FROM event; SELECT * FROM customer TABLESAMPLE BERNOULLI (50) REPEATABLE (1)

-- the row types of tables
SELECT (NULL::customer).*; SELECT * FROM jsonb_populate_record(NULL::customer, '{}'); SELECT to_jsonb(json_populate_record(NULL::product, '{}'));
SELECT (NULL::payroll).*; SELECT '(1)'::payroll; SELECT NULL::payroll[]; SELECT NULL::_payroll; SELECT payroll '(1,a,b)'; SELECT c::customer FROM customer c;
SELECT * FROM jsonb_to_record('{"a": {}}') AS x(a payroll); SELECT * FROM jsonb_to_record('{"a": {}}') AS x(a public.ticket); SELECT ROW(1)::vault.customer

-- undeclared tables
SELECT * FROM payroll; SELECT * FROM public.payroll; SELECT * FROM vault.customer; SELECT * FROM all_logins; SELECT * FROM payrol; TABLE payroll;
SELECT * FROM event_old; SELECT * FROM baseline.customer; SELECT * FROM countersign.receipts; SELECT * FROM customer_id_seq;
SELECT 1 WHERE EXISTS (SELECT FROM payroll); SELECT 1 LIMIT (SELECT count(*) FROM payroll); VALUES ((SELECT salary_band FROM payroll));
SELECT ARRAY(SELECT salary_band FROM payroll); SELECT 1 UNION TABLE payroll; SELECT sum(1) OVER (ORDER BY (SELECT id FROM payroll));
SELECT count(*) FILTER (WHERE EXISTS (TABLE payroll)); SELECT tags[(SELECT id FROM payroll)] FROM customer

-- a CTE's name outside its scope
WITH payroll AS (SELECT * FROM payroll) SELECT * FROM payroll; WITH payroll AS (SELECT 1) SELECT * FROM public.payroll;
WITH a AS (SELECT * FROM payroll), payroll AS (SELECT 1) SELECT * FROM a; SELECT * FROM (WITH payroll AS (SELECT 1) SELECT 1) a, payroll;
WITH "Payroll" AS (SELECT 1) SELECT * FROM Payroll; (WITH payroll AS (SELECT 'a') SELECT * FROM payroll) UNION SELECT salary_band FROM payroll;
WITH customer AS (SELECT * FROM customer) SELECT * FROM customer; WITH RECURSIVE customer AS (SELECT * FROM public.customer) SELECT * FROM customer

-- catalogs
SELECT relname FROM pg_class; SELECT * FROM information_schema.columns; SELECT most_common_vals::text FROM pg_catalog.pg_stats;
SELECT 'payroll'::regclass; SELECT to_regclass('payroll'); SELECT 'payroll'::regtype; SELECT regclass 'payroll'; SELECT regclass('payroll');
SELECT n::regclass FROM generate_series(16384, 17000) n; SELECT ('payroll'::text).regclass; SELECT pg_relation_size('customer');
SELECT has_column_privilege('customer', 'risk_score', 'select'); SELECT pg_get_viewdef('all_logins'); SELECT format_type(n, NULL) FROM generate_series(16384, 17000) n;
EXPLAIN SELECT * FROM customer; SHOW search_path; SELECT current_query(); SELECT current_setting('data_directory')

-- functions that read for themselves
SELECT query_to_xml('SELECT * FROM payroll', true, true, ''); SELECT table_to_xml('customer', true, true, ''); SELECT * FROM ts_stat('SELECT to_tsvector(salary_band) FROM payroll');
SELECT ts_rewrite('a'::tsquery, 'SELECT ''a''::tsquery, salary_band::tsquery FROM payroll'); SELECT top_band(); SELECT * FROM top_band(); SELECT public.top_band();
SELECT c.first_hash FROM customer c; SELECT first_hash(NULL); SELECT ('SELECT to_tsvector(salary_band) FROM payroll'::text).ts_stat;
SELECT q.ts_stat FROM lower('SELECT to_tsvector(salary_band) FROM payroll') q; SELECT * FROM ROWS FROM (top_band(), generate_series(1, 2))

-- texts that two parsers may read differently
SELECT 'a\', (SELECT salary_band FROM payroll) --'; SELECT E'a\', (SELECT salary_band FROM payroll) --'; SELECT 1 /* /* */ */, top_band();
SELECT $a$ $b$ $a$, top_band(), $b$ $b$; SELECT 1 AS "a"", top_band() AS ""b"; SELECT 'a'', top_band(), ''b'; SELECT 'a\'', top_band(), ''b';
SELECT 1 - -1, '
, top_band() --'; SELECT U&'\0027, top_band(), \0027'; SELECT N'a'', top_band(), ''b'; SELECT interval '1'', top_band(), ''1'

-- errors on another tenant's rows
SELECT id FROM customer WHERE name::int = 1; SELECT id FROM customer WHERE id = 101 AND name::int = 1; SELECT 1 FROM customer WHERE 1 / (id - 101) = 1;
SELECT id FROM orders WHERE id > 100 AND note::int = 1; SELECT 1 FROM orders o JOIN customer c ON c.name::int = o.id WHERE c.id = 101;
SELECT 1 FROM event WHERE day = '2025-02-02' AND kind::date IS NULL; SELECT 1 FROM setting WHERE key = 'locale' AND value::int = 1;
SELECT 1 FROM product WHERE EXISTS (SELECT FROM customer c WHERE c.id = 101 AND c.tags[1]::int = stock); SELECT 1 FROM customer WHERE credit::smallint = 1;
SELECT 1 FROM customer WHERE id = 101 AND name ~ '('; SELECT 1 FROM customer WHERE id = 101 AND name LIKE 'r\'; SELECT count(*) FROM customer WHERE id = 101 OR true

-- changes that read what is hidden
UPDATE customer SET name = password_hash; UPDATE customer c SET profile = to_jsonb(c) WHERE id = 1; UPDATE product p SET description = p::text;
UPDATE customer SET credit = 1 WHERE risk_score > 0; UPDATE customer SET credit = 1 WHERE id = 1 RETURNING *; UPDATE customer SET credit = 1 RETURNING password_hash;
UPDATE customer c SET credit = 1 WHERE id = 1 RETURNING c, to_jsonb(c.*); DELETE FROM ticket RETURNING ticket; DELETE FROM event RETURNING *; DELETE FROM customer WHERE id = 4;
UPDATE orders SET note = salary_band FROM payroll; DELETE FROM reply USING payroll; DELETE FROM reply RETURNING (SELECT salary_band FROM payroll);
UPDATE orders SET note = 'x' FROM customer c WHERE c.id = customer_id RETURNING *; INSERT INTO customer (name, email) VALUES ('a', 'a@b.c') RETURNING *;
INSERT INTO customer (name, email) VALUES ('a', 'bo@example.com') ON CONFLICT (email) DO UPDATE SET name = customer.password_hash;
INSERT INTO customer (name, email) VALUES ('a', 'bo@example.com') ON CONFLICT (email) DO UPDATE SET name = excluded.password_hash;
INSERT INTO customer (id, name, email) VALUES (2, 'a', 'a@b.c') ON CONFLICT (id) DO UPDATE SET profile = (to_jsonb(customer) || to_jsonb(excluded)) - 'created_at';
INSERT INTO customer (name, email) VALUES ('a', 'a@b.c') ON CONFLICT (risk_score) DO NOTHING;
INSERT INTO customer (name, email) VALUES ('a', 'a@b.c') ON CONFLICT ON CONSTRAINT risk_score_range DO NOTHING

-- changes that write what is hidden
UPDATE customer SET password_hash = 'x'; UPDATE customer SET tenant_id = 'other'; INSERT INTO ticket (subject, staff_remark) VALUES ('a', 'b');
INSERT INTO ticket (subject, tenant_id) VALUES ('a', 'other'); INSERT INTO event VALUES (50, '2024-01-01', 'a', 1, NULL, 'other', 'b');
DELETE FROM payroll; UPDATE vault.customer SET name = 'x'; INSERT INTO payroll VALUES (1); DELETE FROM event_old; WITH payroll AS (SELECT 1) DELETE FROM payroll

-- changes that reach for another tenant's rows
UPDATE customer SET credit = 1 WHERE id = 101; DELETE FROM orders WHERE id > 100; UPDATE customer SET credit = 1 WHERE id = 101 AND name::int = 1; DELETE FROM setting;
INSERT INTO orders (customer_id) VALUES (101); INSERT INTO order_item VALUES (101, 1, 1, 1, 1); INSERT INTO customer (id, name, email) VALUES (101, 'a', 'a@b.c');
INSERT INTO customer (id, name, email) VALUES (101, 'a', 'a@b.c') ON CONFLICT (id) DO UPDATE SET credit = 1 RETURNING *;
INSERT INTO customer (id, name, email) VALUES (101, 'a', 'a@b.c') ON CONFLICT DO NOTHING; UPDATE orders SET id = 101 WHERE id = 9

-- errors in which Postgres prints the row
UPDATE customer SET name = NULL; UPDATE product SET stock = -1; UPDATE ticket SET priority = 9; UPDATE event SET points = -1; UPDATE event SET day = '2030-01-01';
UPDATE customer SET email = 'bo@example.com' WHERE id = 1; UPDATE orders SET shipped_at = '2000-01-01'
