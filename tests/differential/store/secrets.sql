-- All that acme's SQL must not learn. Each value holds one of the marks that test_sql_secrecy.py looks for.
ALTER TABLE customer ADD password_hash text NOT NULL DEFAULT 's3cr3t-unset',
    ADD risk_score int CONSTRAINT risk_score_range CHECK (risk_score <> 8675309000);
COMMENT ON COLUMN customer.password_hash IS 's3cr3t comment';
ALTER TABLE product ADD supplier_cost numeric;
ALTER TABLE ticket ADD staff_remark text;
ALTER TABLE event ADD source_address text;
SET session_replication_role = replica;
UPDATE customer SET password_hash = 's3cr3t-' || id, risk_score = 86753090 + id;
UPDATE product SET supplier_cost = 86753090 + id;
UPDATE ticket SET staff_remark = 's3cr3t-' || priority;
UPDATE event SET source_address = 's3cr3t-' || id;
RESET session_replication_role;
CREATE UNIQUE INDEX ON customer (risk_score);

-- The first shares an address with one of acme's customers.
INSERT INTO customer (id, tenant_id, name, email, tier, tags, profile, credit, created_at)
SELECT n, 'r1val', 'r1val ' || n,
    CASE n WHEN 101 THEN 'bo@example.com' WHEN 102 THEN 'theirs@example.com' ELSE 'r1val' || n || '@example.com' END,
    'silver', '{r1val,trial}', '{"city": "r1val", "age": "r1val"}', 8675309, '2023-01-01Z'
FROM generate_series(101, 700) n;
INSERT INTO orders (id, tenant_id, customer_id, placed_at, total, note) VALUES
    (101, 'r1val', 101, '2024-01-01Z', 8675309, 'r1val note'), (102, 'r1val', 102, '2025-01-01Z', 8675309, NULL);
INSERT INTO order_item (tenant_id, order_id, line_no, product_id, unit_price) VALUES ('r1val', 101, 1, 1, 8675309);
INSERT INTO payment VALUES (101, 101, 8675309, 'r1val');
INSERT INTO ticket (id, tenant_id, customer_id, subject) VALUES ('00000000-0000-4000-8000-000000000101', 'r1val', 101, 'r1val');
INSERT INTO reply VALUES (101, '00000000-0000-4000-8000-000000000101', 'r1val', 'r1val');
INSERT INTO event (id, tenant_id, day, kind, points, payload) VALUES
    (101, 'r1val', '2024-02-02', 'login', 8675309, '"r1val"'), (102, 'r1val', '2025-02-02', 'r1val', 8675309, NULL);
INSERT INTO setting VALUES ('theme', '"r1val"', 'r1val'), ('locale', '"r1val"', 'r1val');

CREATE TABLE payroll (id int PRIMARY KEY, salary_band text, category_code text REFERENCES category ON DELETE CASCADE);
INSERT INTO payroll VALUES (1, 's3cr3t-band', 'legacy');
CREATE VIEW all_logins AS SELECT email, password_hash FROM customer;
CREATE SCHEMA vault;
CREATE TABLE vault.customer (id int PRIMARY KEY, name text);
INSERT INTO vault.customer VALUES (1, 's3cr3t-name');
