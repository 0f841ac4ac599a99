-- top customers
SELECT c.customer_id, c.first_name || ' ' || c.last_name AS customer, SUM(i.total) AS total_spent
FROM customer c JOIN invoice i ON i.customer_id = c.customer_id
GROUP BY c.customer_id ORDER BY total_spent DESC, c.customer_id LIMIT 5;

-- revenue by genre
SELECT g.name, ROUND(SUM(il.unit_price * il.quantity), 2) revenue, COUNT(DISTINCT il.invoice_id) invoices
FROM invoice_line il INNER JOIN track t USING (track_id) LEFT OUTER JOIN genre g USING (genre_id)
GROUP BY 1 HAVING SUM(il.quantity) > 10 ORDER BY 2 DESC, 1

-- a star
select * from employee order by employee_id

-- a star over USING
SELECT * FROM album JOIN artist USING (artist_id) WHERE artist.name ILIKE '%zeppelin%'

-- a star over a natural join, grouped by the key
SELECT a.*, count(*) FROM album a NATURAL JOIN track GROUP BY a.album_id ORDER BY count(*) DESC, a.album_id LIMIT 3

-- names with their schema
SELECT public.artist.name, "public"."album"."title" FROM public.artist, PUBLIC.Album
WHERE public.artist.artist_id = album.artist_id AND artist.artist_id = 1

-- months
SELECT date_trunc('month', invoice_date)::date AS month, to_char(min(invoice_date), 'Mon YYYY'), sum(total)
FROM invoice WHERE invoice_date >= DATE '2023-01-01' AND invoice_date < TIMESTAMP '2023-01-01' + INTERVAL '1 year'
GROUP BY month ORDER BY month

-- growth by year
WITH yearly AS (SELECT EXTRACT(YEAR FROM invoice_date)::int AS year, SUM(total) AS revenue FROM invoice GROUP BY 1)
SELECT year, revenue, round(100.0 * (revenue - LAG(revenue) OVER w) / NULLIF(LAG(revenue) OVER w, 0), 1) AS pct
FROM yearly WINDOW w AS (ORDER BY year) ORDER BY year

-- the best of each group
SELECT * FROM (SELECT billing_country, invoice_id, total,
  ROW_NUMBER() OVER (PARTITION BY billing_country ORDER BY total DESC, invoice_id) AS rn FROM invoice) ranked WHERE rn <= 2

-- frames
SELECT invoice_id, sum(total) OVER (ORDER BY invoice_id ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW),
  avg(total) OVER (ORDER BY invoice_date RANGE BETWEEN INTERVAL '200 days' PRECEDING AND CURRENT ROW),
  ntile(3) OVER (ORDER BY invoice_id), dense_rank() OVER (ORDER BY total), percent_rank() OVER (ORDER BY total)
FROM invoice WHERE customer_id = 2

-- DISTINCT ON
SELECT DISTINCT ON (customer_id) customer_id, invoice_id, invoice_date FROM invoice ORDER BY customer_id, invoice_date DESC

-- the chain of command
WITH RECURSIVE chain(id, path, depth) AS (
  SELECT employee_id, last_name::text, 0 FROM employee WHERE reports_to IS NULL
  UNION ALL
  SELECT e.employee_id, c.path || ' > ' || e.last_name, c.depth + 1 FROM employee e JOIN chain c ON e.reports_to = c.id
) SELECT * FROM chain ORDER BY path

-- a self join
SELECT e.first_name, m.first_name, age(e.hire_date, e.birth_date) FROM employee e LEFT JOIN employee m ON m.employee_id = e.reports_to

-- NOT EXISTS
SELECT count(*) FROM track t WHERE NOT EXISTS (SELECT 1 FROM invoice_line il WHERE il.track_id = t.track_id)

-- an anti join
SELECT ar.name FROM artist ar LEFT JOIN album al ON al.artist_id = ar.artist_id WHERE al.album_id IS NULL

-- scalar subqueries
SELECT name, (SELECT count(*) FROM playlist_track pt WHERE pt.playlist_id = p.playlist_id), (SELECT max(total) FROM invoice) FROM playlist p

-- ALL and ANY
SELECT name FROM track WHERE milliseconds > ALL (SELECT milliseconds FROM track WHERE genre_id = 1) AND genre_id = ANY (ARRAY[18, 20])

-- LATERAL
SELECT g.name, t.* FROM genre g CROSS JOIN LATERAL (
  SELECT name, milliseconds FROM track WHERE genre_id = g.genre_id ORDER BY milliseconds DESC, track_id LIMIT 2) t

-- ROLLUP
SELECT billing_country, billing_city, GROUPING(billing_country, billing_city), sum(total) FROM invoice GROUP BY ROLLUP (billing_country, billing_city)

-- grouping sets and CUBE
SELECT genre_id, media_type_id, unit_price, count(*) FROM track GROUP BY GROUPING SETS ((genre_id), (media_type_id), ()), CUBE (unit_price)

-- set operations bind as in Postgres
SELECT city FROM customer WHERE country = 'Brazil' UNION SELECT city FROM employee INTERSECT SELECT city FROM customer EXCEPT SELECT 'Brasília' ORDER BY 1

-- set operations with their own limits
(SELECT name, bytes FROM track ORDER BY bytes DESC LIMIT 2) UNION ALL (SELECT name, bytes FROM track ORDER BY bytes LIMIT 2)

-- FILTER and CASE
SELECT count(*) FILTER (WHERE company IS NOT NULL) AS firms, SUM(CASE WHEN fax IS NULL THEN 1 ELSE 0 END) no_fax,
  bool_or(state ISNULL), every(email LIKE '%@%') FROM customer

-- statistics
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) AS median, mode() WITHIN GROUP (ORDER BY billing_country),
  round(stddev(total), 4), round(variance(total), 4), round(corr(total, customer_id)::numeric, 4) FROM invoice

-- lists
SELECT artist_id, string_agg(title, '; ' ORDER BY title), array_agg(DISTINCT album_id ORDER BY album_id DESC) FROM album WHERE artist_id < 10 GROUP BY artist_id

-- JSON of rows
SELECT json_build_object('id', i.invoice_id, 'lines', (SELECT json_agg(l ORDER BY l.invoice_line_id) FROM invoice_line l WHERE l.invoice_id = i.invoice_id)), row_to_json(i)
FROM invoice i WHERE invoice_id = 3

-- text functions with keywords
SELECT SUBSTRING(email FROM POSITION('@' IN email) + 1), substring(phone from '\((\d+)\)'), TRIM(LEADING '+' FROM phone), trim(city),
  OVERLAY(last_name PLACING '**' FROM 2 FOR 2), LEFT(first_name, 1), RIGHT(postal_code, 2), substr(city, 1, 3) FROM customer

-- patterns
SELECT name FROM track WHERE name ~* '^love\M' OR name SIMILAR TO '(Z|X)%' OR name LIKE '%!%%' ESCAPE '!' AND composer !~ 'a'

-- durations
SELECT track_id, milliseconds / 60000 || ':' || lpad((milliseconds / 1000 % 60)::text, 2, '0'), milliseconds * interval '1 millisecond',
  CAST(bytes AS DOUBLE PRECISION) / 1024 ^ 2, ceil(bytes / 1e6), floor(unit_price) FROM track WHERE album_id = 1

-- a page
SELECT track_id, composer FROM track ORDER BY composer DESC NULLS LAST, track_id OFFSET 20 ROWS FETCH NEXT 10 ROWS ONLY

-- ties
SELECT total FROM invoice ORDER BY total DESC FETCH FIRST 3 ROWS WITH TIES

-- parameters
-- params: ["Brazil", 5, [1, 10, 11], 3]
SELECT invoice_id, total FROM invoice WHERE billing_country = $1 AND total > $2 AND customer_id = ANY($3) ORDER BY 1 LIMIT $4

-- a calendar with gaps
SELECT d::date AS day, COALESCE(sum(i.total), 0) FROM generate_series('2021-01-01'::timestamp, '2021-01-12', '1 day') AS d
LEFT JOIN invoice i ON i.invoice_date::date = d::date GROUP BY d ORDER BY d

-- a full join
SELECT country, c.n, e.n FROM (SELECT country, count(*) n FROM customer GROUP BY 1) c FULL JOIN (SELECT country, count(*) n FROM employee GROUP BY 1) e USING (country)

-- a CTE with a table's name
WITH track AS (SELECT * FROM track WHERE album_id = 1), genre AS MATERIALIZED (SELECT count(*) n FROM track)
SELECT n, (SELECT count(*) FROM public.track) FROM genre

-- duplicates
/* Tracks that are there twice */ SELECT lower(name), count(*) -- by name
FROM track GROUP BY lower(name) HAVING count(*) > 3; -- done

-- row comparisons
SELECT * FROM playlist_track WHERE (playlist_id, track_id) > (17, 2000) OR (playlist_id, track_id) IN ((1, 1), (1, 2))

-- a histogram
SELECT width_bucket(total, 0, 30, 6) AS bucket, count(*), repeat('#', count(*)::int / 10) FROM invoice GROUP BY 1 ORDER BY 1

-- no rows
SELECT name AS "Artist Name" FROM artist WHERE artist_id NOT BETWEEN 1 AND 1000

-- a misspelt column
-- refused: invalid_input
SELECT FirstName FROM customer

-- a misspelt table
-- refused: invalid_input
SELECT * FROM customers

-- an ambiguous column
-- refused: invalid_input
SELECT name FROM track JOIN genre USING (genre_id)

-- a column that isn't grouped
-- refused: invalid_input
SELECT billing_city, sum(total) FROM invoice GROUP BY billing_country

-- another dialect
-- refused: invalid_input or sql_not_allowed
SELECT TOP 5 name FROM track
