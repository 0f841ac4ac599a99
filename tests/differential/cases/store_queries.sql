-- every type of customer
SELECT * FROM customer ORDER BY id

-- every type of product
SELECT p.* FROM product p

-- uuids, intervals and arrays of an enum
SELECT * FROM ticket

-- partitions
SELECT * FROM event WHERE day >= '2024-12-01' ORDER BY day

-- a view
SELECT * FROM in_stock WHERE price < 20

-- quoted names
SELECT "Id", pl."displayName" AS "select", "order", currency FROM "PriceList" pl WHERE "isDefault" IS TRUE ORDER BY "order" DESC

-- another schema
SELECT b.site, sum(units), count(p.id) FROM warehouse.bin b RIGHT JOIN product p ON p.id = b.product_id GROUP BY b.site

-- counts see one tenant
SELECT (SELECT count(*) FROM customer), (SELECT sum(total) FROM orders), (SELECT max(points) FROM event), (SELECT count(*) FROM setting)

-- grouped by the key
SELECT c.id, c.name, c.tier, count(o.id) AS orders, coalesce(sum(o.total), 0) spent FROM customer c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY c.id ORDER BY c.id

-- grouped by a composite key
SELECT i.order_id, i.line_no, i.line_total, count(b.site) FROM order_item i LEFT JOIN warehouse.bin b USING (product_id) GROUP BY i.order_id, i.line_no

-- a filter on the outer side of a join
SELECT c.id, o.id FROM customer c LEFT JOIN orders o ON o.customer_id = c.id AND o.status = 'paid' WHERE c.id < 6 AND o.id IS NULL

-- a filter in a full join
SELECT c.id, t.subject FROM customer c FULL JOIN ticket t ON t.customer_id = c.id AND c.id = 1 AND t.priority < 4

-- a key under OR and NOT
SELECT id FROM customer WHERE id = 1 OR NOT (id < 7 AND id <> 3)

-- a filter outside a limit
SELECT * FROM (SELECT id, name FROM customer ORDER BY id DESC LIMIT 3) c WHERE id = 1 OR id = 7

-- an inner alias hides an outer one
SELECT c.id FROM customer c WHERE c.id = 2 AND EXISTS (SELECT 1 FROM customer c WHERE c.id = 1)

-- renamed columns
SELECT c.name, c.id FROM customer AS c(name, id) WHERE c.name = 2

-- enums in their order
SELECT tier, count(*), max(tier) OVER () FROM customer WHERE tier >= 'silver'::tier GROUP BY tier ORDER BY tier

-- the labels of an enum
SELECT s, count(o.id) FROM unnest(enum_range(NULL::order_status)) s LEFT JOIN orders o ON o.status = s GROUP BY s ORDER BY s

-- array operators
SELECT id, tags[1], tags[1:1], cardinality(tags), array_length(tags, 1), array_to_string(tags, ','), array_position(tags, 'vip')
FROM customer WHERE 'vip' = ANY(tags) OR tags && ARRAY['trial'] OR tags <@ '{}'

-- unnest
SELECT t.tag, t.n, c.id FROM customer c, unnest(c.tags) WITH ORDINALITY AS t(tag, n)

-- an array from a subquery
SELECT ARRAY(SELECT sku FROM product WHERE sizes @> '{2}' ORDER BY 1), ARRAY[]::int[], (string_to_array('a,b', ','))[2]

-- JSON operators
SELECT id, profile->>'city' AS city, (profile->>'age')::int + 1, profile#>>'{prefs,news}', profile->'phones'->0, profile - 'city'
FROM customer WHERE profile ? 'city' AND NOT profile @> '{"city": "Oslo"}' OR profile ?| array['legacy']

-- a cast that would fail on another tenant's rows
SELECT name FROM customer WHERE (profile->>'age')::int > 30

-- JSON taken apart
SELECT p.sku, a.key, a.value, jsonb_typeof(a.value) FROM product p LEFT JOIN LATERAL jsonb_each(p.attributes) a ON true

-- JSON paths and subscripts
SELECT id, jsonb_path_query_first(profile, '$.prefs.news'), profile['city'] FROM customer WHERE profile @? '$.age ? (@ > 30)'

-- JSON as rows
SELECT x.sku, x.n * p.price FROM jsonb_to_recordset('[{"sku": "KET-1", "n": 2}]') AS x(sku text, n int) JOIN product p USING (sku)

-- JSON of a whole row
SELECT to_jsonb(c) - 'created_at', jsonb_pretty(profile), (c).name FROM customer c WHERE id = 1

-- JSON of a table
SELECT jsonb_object_agg(key, value) FROM setting

-- full-text search
SELECT sku, ts_rank(to_tsvector('english', description), q), ts_headline('english', description, q)
FROM product, websearch_to_tsquery('english', 'water or brew') q WHERE to_tsvector('english', description) @@ q

-- fuzzy search
SELECT a.id, b.id, similarity(a.name, b.name), levenshtein(a.email, b.email), soundex(a.name) FROM customer a JOIN customer b ON a.id < b.id AND a.name % b.name

-- accents
SELECT unaccent(name) FROM customer WHERE unaccent(name) ILIKE ANY (ARRAY['%zoe%', 'bo %'])

-- a function from the configuration
SELECT slugify(name), public.slugify(sku), pg_catalog.upper(sku) FROM product

-- time zones
SELECT placed_at AT TIME ZONE 'America/New_York', (placed_at AT TIME ZONE 'Asia/Tokyo')::date, extract(epoch FROM shipped_at - placed_at) / 3600,
  date_part('dow', placed_at), to_char(placed_at, 'IYYY-"W"IW'), placed_at::time FROM orders

-- the clock
SELECT id, now() - interval '30 days' FROM orders WHERE placed_at < CURRENT_TIMESTAMP - INTERVAL '30' DAY AND placed_at::date < current_date

-- date arithmetic
SELECT born + 30, DATE '2025-01-01' - born, make_date(2025, extract(month from born)::int, 1), (born, born + 9000) OVERLAPS (date '2000-01-01', date '2000-02-01'),
  daterange(born, NULL) @> date '1990-01-01' FROM customer

-- intervals
SELECT sum(spent), justify_hours(sum(spent)), avg(spent), make_interval(days => 2, hours => 1) FROM ticket

-- nulls
SELECT id, note IS DISTINCT FROM 'gift', NULLIF(discount, 0), GREATEST(total, 50), LEAST(shipped_at, placed_at), concat_ws('/', note, status), num_nulls(note) FROM orders

-- precedence
SELECT -2 ^ 2, 2 + 3 * 4 % 5, - -1, 1 - (2 - 3), 7 / 2, NOT true = false, 'a' || 1 + 2, -1::int, 1 < 2 IS TRUE, 5 & 3 | 8, 1 << 3, 5 # 1

-- literals
SELECT E'a\tb\\', 'back\slash', $$it's$$, $x$ $$; $x$, U&'\00e9', '''', 1.50, 1e3, 9007199254740993, NULL, true, '\x01ff'::bytea, ''

-- text functions
SELECT initcap(btrim(name)), split_part(email, '@', 2), format('%s <%L>', name, email), md5(name), length(name), reverse(name), translate(name, 'ao', '40'),
  regexp_match(email, '(\w+)@(\w+)'), starts_with(name, 'A'), to_char(credit, 'FM999,990.00') FROM customer

-- casts
SELECT price::int, price::numeric(5, 1), CAST(name AS varchar(4)), name::char(3), weight::float8, stock::boolean, '5'::percent, id::text, price::decimal FROM product

-- a collation
SELECT name FROM customer ORDER BY name COLLATE "C" DESC, id

-- VALUES as a table
WITH wanted(sku, n) AS (VALUES ('KET-1', 20), ('TEA-2', 5)) SELECT sku, n <= stock AS enough FROM wanted JOIN product USING (sku)

-- a tree with paths
WITH RECURSIVE tree AS (SELECT code, ARRAY[code] AS path FROM category WHERE parent_code IS NULL
  UNION SELECT c.code, path || c.code FROM category c, tree t WHERE c.parent_code = t.code AND c.code <> ALL(path)) SELECT * FROM tree ORDER BY path

-- parameters of many types
-- params: ["00000000-0000-4000-8000-000000000001", {"city": "London"}, "gold", true, null, ["vip", "x"], "2024-01-01"]
SELECT c.name, $5::text FROM ticket t JOIN customer c ON c.id = t.customer_id
WHERE t.id = $1 AND c.profile @> $2::jsonb AND tier = $3 AND active = $4 AND tags && $6::text[] AND due > $7

-- a parameter is only a value
-- params: ["x' OR 'a' = 'a"]
SELECT count(*), '$' || 'one' FROM customer WHERE name = $1

-- a division by zero
-- refused: invalid_input
SELECT price / stock FROM product

-- a label that the enum lacks
-- refused: invalid_input
SELECT * FROM customer WHERE tier = 'platinum'

-- an operator that doesn't exist
-- refused: invalid_input
SELECT * FROM customer WHERE name = 5

-- a typing mistake
-- refused: invalid_input
SELECT name FROM customer WHERE (id = 1

-- a write
-- refused: sql_not_allowed
DELETE FROM reply

-- a write inside WITH
-- refused: sql_not_allowed
WITH gone AS (DELETE FROM reply RETURNING id) SELECT * FROM gone

-- two statements
-- refused: sql_not_allowed
SELECT 1; SELECT 2

-- a row lock
-- refused: sql_not_allowed
SELECT * FROM product FOR UPDATE

-- SELECT INTO
-- refused: sql_not_allowed
SELECT * INTO copied FROM product

-- a setting
-- refused: sql_not_allowed
SELECT set_config('TimeZone', 'Asia/Tokyo', false)

-- an advisory lock
-- refused: sql_not_allowed
SELECT pg_try_advisory_lock(1)

-- a large object
-- refused: sql_not_allowed
SELECT lo_from_bytea(0, 'a')
