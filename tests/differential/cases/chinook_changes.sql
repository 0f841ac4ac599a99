-- a price rise
UPDATE track SET unit_price = ROUND(unit_price * 1.10, 2) WHERE genre_id = (SELECT genre_id FROM genre WHERE name = 'Jazz');

-- a price rise that the column rounds
UPDATE track t SET unit_price = t.unit_price * 1.075 FROM album al JOIN artist ar USING (artist_id)
WHERE al.album_id = t.album_id AND ar.name = 'AC/DC' RETURNING t.track_id, al.title, unit_price

-- a merge of two customers
BEGIN;
-- Move the invoices first
UPDATE invoice SET customer_id = 1 WHERE customer_id = 2;
DELETE FROM customer WHERE customer_id = 2;
COMMIT;

-- an invoice with lines and a total
INSERT INTO invoice (invoice_id, customer_id, invoice_date, billing_city, total)
SELECT (SELECT MAX(invoice_id) + 1 FROM invoice), customer_id, CURRENT_DATE, city, 0 FROM customer WHERE customer_id = 5;
INSERT INTO invoice_line (invoice_line_id, invoice_id, track_id, unit_price, quantity)
SELECT (SELECT MAX(invoice_line_id) FROM invoice_line) + ROW_NUMBER() OVER (ORDER BY track_id), (SELECT MAX(invoice_id) FROM invoice), track_id, unit_price, 1
FROM track WHERE album_id = 1;
UPDATE invoice i SET total = (SELECT SUM(unit_price * quantity) FROM invoice_line l WHERE l.invoice_id = i.invoice_id)
WHERE invoice_id = (SELECT MAX(invoice_id) FROM invoice) RETURNING *;

-- an invoice in one statement
WITH new_invoice AS (
  INSERT INTO invoice (invoice_id, customer_id, invoice_date, total) VALUES (413, 3, NOW(), 1.98) RETURNING invoice_id
)
INSERT INTO invoice_line SELECT 2240 + n, invoice_id, n, 0.99, 1 FROM new_invoice, generate_series(1, 2) n

-- an artist, an album and tracks
INSERT INTO artist VALUES (276, 'Sigur Rós');
INSERT INTO album VALUES (348, '( )', 276);
INSERT INTO track (track_id, name, album_id, media_type_id, milliseconds, unit_price) VALUES (3504, 'Vaka; it''s -- one', 348, 1, 398000, .99), (3505, 'Fyrsta', 348, 1, 453e3, '0.99')

-- a copy of a playlist
INSERT INTO playlist (playlist_id, name) SELECT 19, name || ' (copy)' FROM playlist WHERE playlist_id = 16;
INSERT INTO playlist_track (playlist_id, track_id) SELECT 19, track_id FROM playlist_track WHERE playlist_id = 16

-- tracks that aren't on the list yet
INSERT INTO playlist_track SELECT 17, track_id FROM track WHERE album_id IN (1, 2, 3) ON CONFLICT DO NOTHING

-- a playlist and its tracks
DELETE FROM playlist_track WHERE playlist_id IN (SELECT playlist_id FROM playlist WHERE name = 'Grunge');
DELETE FROM playlist WHERE name = 'Grunge'

-- a customer with all that is theirs
DELETE FROM invoice_line il USING invoice i WHERE il.invoice_id = i.invoice_id AND i.customer_id = 59;
DELETE FROM invoice WHERE customer_id = 59;
DELETE FROM customer WHERE customer_id = 59 RETURNING email

-- parent and children in one statement
WITH gone AS (DELETE FROM invoice WHERE invoice_id = 5 RETURNING invoice_id)
DELETE FROM invoice_line WHERE invoice_id IN (SELECT invoice_id FROM gone)

-- artists with no album
DELETE FROM artist a WHERE NOT EXISTS (SELECT FROM album WHERE album.artist_id = a.artist_id)

-- duplicates, keeping the first
DELETE FROM playlist WHERE playlist_id IN (SELECT playlist_id FROM (
  SELECT playlist_id, row_number() OVER (PARTITION BY name ORDER BY playlist_id) rn FROM playlist) d WHERE rn > 1)
AND playlist_id NOT IN (SELECT playlist_id FROM playlist_track)

-- a list of new values
UPDATE customer AS c SET email = v.email, support_rep_id = v.rep FROM (VALUES (1, 'a@b.c', 4), (2, 'd@e.f', NULL)) AS v(id, email, rep) WHERE c.customer_id = v.id

-- CASE, with rows that stay as they are
UPDATE customer SET country = CASE country WHEN 'USA' THEN 'United States' WHEN 'Czech Republic' THEN 'Czechia' ELSE country END

-- phone numbers
UPDATE customer SET phone = regexp_replace(phone, '[^0-9+]', '', 'g'), fax = NULL WHERE country IN ('Brazil', 'Canada')

-- a swap of two columns
UPDATE employee SET first_name = last_name, last_name = first_name WHERE employee_id = 3

-- several columns from one subquery
UPDATE invoice SET (billing_city, billing_country) = (SELECT upper(city), upper(country) FROM customer c WHERE c.customer_id = invoice.customer_id) WHERE invoice_id <= 5

-- a manager leaves
UPDATE employee SET reports_to = (SELECT reports_to FROM employee WHERE employee_id = 6) WHERE reports_to = 6;
DELETE FROM employee WHERE employee_id = 6

-- a manager and their staff together
DELETE FROM employee WHERE employee_id IN (6, 7, 8)

-- two who report to each other
INSERT INTO employee (employee_id, last_name, first_name, reports_to) VALUES (9, 'A', 'B', 10), (10, 'C', 'D', 9)

-- a new key for a genre
INSERT INTO genre SELECT 100, name FROM genre WHERE genre_id = 25;
UPDATE track SET genre_id = 100 WHERE genre_id = 25;
DELETE FROM genre WHERE genre_id = 25

-- half of a composite key
UPDATE playlist_track SET playlist_id = 2 WHERE playlist_id = 16

-- an upsert
INSERT INTO genre (genre_id, name) VALUES (1, 'Classic Rock'), (2, 'Jazz'), (26, 'Polka') ON CONFLICT (genre_id) DO UPDATE SET name = EXCLUDED.name RETURNING *

-- the ten longest
WITH longest AS (SELECT track_id FROM track ORDER BY milliseconds DESC LIMIT 10)
UPDATE track SET unit_price = unit_price + 0.5 FROM longest WHERE longest.track_id = track.track_id

-- a join that matches a row often, with one value
UPDATE customer c SET company = 'Big spender' FROM invoice i WHERE i.customer_id = c.customer_id AND i.total > 8 AND c.country = 'USA'

-- parameters in two statements
-- params: [3, 4, "O'Hara"]
UPDATE customer SET support_rep_id = $2 WHERE support_rep_id = $1;
UPDATE employee SET last_name = $3 WHERE employee_id = $1

-- dates
UPDATE invoice SET invoice_date = invoice_date + INTERVAL '1 month 2 hours' WHERE invoice_date BETWEEN '2021-01-01' AND '2021-01-31'

-- more than a thousand rows
UPDATE track SET composer = COALESCE(composer, 'Unknown'), bytes = bytes + 1 WHERE genre_id = 1

-- a parent that is still needed
-- refused: has_dependents or constraint_violation
DELETE FROM customer WHERE customer_id = 1

-- the right statements in the wrong order
-- refused: has_dependents or constraint_violation
DELETE FROM customer WHERE customer_id = 2;
UPDATE invoice SET customer_id = 1 WHERE customer_id = 2

-- a child before its parent
-- refused: constraint_violation
INSERT INTO album VALUES (348, 'Early', 276);
INSERT INTO artist VALUES (276, 'Late')

-- a key that nothing generates
-- refused: constraint_violation
INSERT INTO artist (name) VALUES ('Nobody')

-- a text that is too long
-- refused: invalid_input
UPDATE customer SET last_name = last_name || ' of the House of Windsor' WHERE customer_id = 1

-- a join that matches a row often, with different values
-- refused: sql_not_allowed or invalid_input
UPDATE customer c SET company = i.invoice_id::text FROM invoice i WHERE i.customer_id = c.customer_id
