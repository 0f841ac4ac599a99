"""Random scripts for the store. Values come from small pools, so that statements meet each other's rows."""

import re

from sql_cases import Case

# A template's <name> is filled from the list of that name. No condition depends on the size of a generated key.
GRAMMAR = {
    "n": ["1", "2", "3", "5"],
    "customer_id": ["2", "3", "4", "5", "6", "7", "8"],
    "order_id": ["3", "4", "5", "6", "7", "8", "9"],
    "email": ["'bo@example.com'", "'gus@test.io'", "'new1@x.io'", "'new2@x.io'", "'new3@x.io'"],
    "sku": ["'KET-1'", "'TEA-2'", "'OLD-1'", "'NEW-1'", "'NEW-2'"],
    "code": ["'home'", "'kitchen'", "'tea'", "'wear'", "'empty'", "'toys'"],
    "new_code": ["'toys'", "'games'", "'empty'"],
    "tier": ["'bronze'", "'silver'", "'gold'"],
    "status": ["'draft'", "'paid'", "'cancelled'"],
    "text": ["'gift'", "'it''s'", "'ünï'", "''", r"E'a\\b\n'"],
    "day": ["'2024-02-29'", "'2024-12-31'", "'2025-01-01'", "'2025-03-10'"],
    "site": ["'north'", "'south'", "'east'"],
    "a_customer": ["<customer_id>", "(SELECT id FROM customer WHERE email = <email>)"],
    "a_product": ["<n>", "(SELECT id FROM product WHERE sku = <sku>)"],
    "customers": [
        "c.id = <customer_id>",
        "c.email = <email>",
        "c.tier = <tier>",
        "c.credit < <n> * 10",
        "'trial' = ANY (c.tags)",
        "c.referred_by IS NULL",
        "c.profile ? 'age'",
        "NOT EXISTS (SELECT 1 FROM orders WHERE customer_id = c.id AND status = <status>)",
        "(<customers> OR <customers>)",
    ],
    "orders": [
        "o.id IN (<order_id>, <order_id>)",
        "o.status = <status>",
        "o.note IS NOT DISTINCT FROM <text>",
        "o.total < (SELECT avg(total) FROM orders)",
        "o.customer_id IN (SELECT id FROM customer c WHERE <customers>)",
        "(<orders> AND o.shipped_at IS NULL)",
    ],
    "products": [
        "p.sku = <sku>",
        "p.category_code = <code>",
        "p.stock_value > <n> * 100",
        "p.id NOT IN (SELECT product_id FROM order_item)",
        "NOT (<products>)",
    ],
    "items": ["i.order_id = <order_id>", "i.line_total > <n> * 10", "i.line_no = 2", "i.product_id = <a_product>"],
    "events": ["day < <day>", "day = <day>", "kind = 'login'", "points > <n>"],
    "set_customer": [
        "tier = <tier>, active = NOT active",
        "credit = credit * 1.<n>5 + <n>",
        "tags = array_remove(tags, 'trial') || ARRAY[<text>]",
        "profile = profile || jsonb_build_object('orders', (SELECT count(*) FROM orders WHERE customer_id = c.id))",
        "referred_by = <a_customer>",
        "name = upper(name), born = <day>",
    ],
    "set_order": [
        "status = <status>, note = <text>",
        "customer_id = <a_customer>",
        "total = coalesce((SELECT sum(line_total) FROM order_item WHERE order_id = o.id), 0)",
        "discount = discount + <n> * 9",
    ],
    "set_product": [
        "price = price / <n> + 1",
        "stock = stock + <n> - 2",
        "category_code = <code>",
        "weight = weight * 1.1",
    ],
    "statement": [
        "UPDATE customer c SET <set_customer> WHERE <customers>",
        "UPDATE customer c SET <set_customer> WHERE <customers> RETURNING name, credit, tags",
        "UPDATE customer SET email = <email> WHERE id = <customer_id>",
        "UPDATE orders o SET <set_order> WHERE <orders>",
        "UPDATE orders o SET note = c.name FROM customer c WHERE c.id = o.customer_id AND <customers>",
        "UPDATE orders SET id = 5<n> WHERE id = <order_id>",
        "UPDATE product p SET <set_product> WHERE <products> RETURNING sku, stock_value",
        "UPDATE product SET sku = <sku> WHERE sku = <sku>",
        "UPDATE order_item i SET quantity = quantity + <n>, unit_price = p.price FROM product p"
        " WHERE p.id = i.product_id AND <items>",
        "UPDATE order_item SET order_id = <order_id>, line_no = 1<n> WHERE order_id = <order_id> AND line_no = 1",
        "UPDATE category SET code = <new_code> WHERE code = <code>",
        "UPDATE category SET parent_code = <code> WHERE code = <code>",
        "UPDATE event SET day = <day>, points = points + <n> WHERE <events>",
        "DELETE FROM customer c WHERE c.id <> 1 AND <customers>",
        "DELETE FROM orders o WHERE <orders> RETURNING total",
        "DELETE FROM order_item i WHERE <items>",
        "DELETE FROM order_item i USING orders o WHERE o.id = i.order_id AND <orders>",
        "DELETE FROM product p WHERE p.sku = <sku>",
        "DELETE FROM category WHERE code = <code>",
        "DELETE FROM event WHERE <events>",
        "DELETE FROM ticket WHERE customer_id IS NULL OR priority = <n>",
        "INSERT INTO customer (name, email, referred_by) VALUES (<text>, <email>, <a_customer>) RETURNING id",
        "INSERT INTO customer (name, email, tier) VALUES (<text>, <email>, <tier>)"
        " ON CONFLICT (email) DO UPDATE SET tier = excluded.tier, credit = customer.credit + 1",
        "INSERT INTO product (sku, name, price, category_code) VALUES (<sku>, <text>, <n>.555, <code>)"
        " ON CONFLICT DO NOTHING",
        "INSERT INTO category VALUES (<new_code>, <text>, <code>)",
        "INSERT INTO orders (customer_id, status, note) SELECT id, <status>, email FROM customer c WHERE <customers>",
        "INSERT INTO order_item (order_id, line_no, product_id, unit_price) SELECT o.id, <n>, p.id, p.price"
        " FROM orders o, product p WHERE <orders> AND p.sku = <sku> ON CONFLICT DO NOTHING",
        "INSERT INTO warehouse.bin AS b VALUES (<site>, <a_product>, <n>)"
        " ON CONFLICT (site, product_id) DO UPDATE SET units = b.units + excluded.units",
        "WITH o AS (INSERT INTO orders (customer_id, note) VALUES (<a_customer>, <text>) RETURNING id)"
        " INSERT INTO order_item SELECT o.id, row_number() OVER (ORDER BY sku), p.id, <n>, price"
        " FROM o, product p WHERE <products>",
        "WITH gone AS (DELETE FROM order_item i WHERE <items> RETURNING *)"
        " INSERT INTO event (day, kind, points) SELECT <day>, 'removed', quantity FROM gone",
        "WITH t AS (INSERT INTO ticket (customer_id, subject) VALUES (<a_customer>, <text>) RETURNING id)"
        " INSERT INTO reply (ticket_id, body) SELECT id, <text> FROM t",
    ],
    "query": [
        "SELECT * FROM customer c WHERE <customers> AND <customers>",
        "SELECT c.id, o.id FROM customer c <join> orders o ON o.customer_id = c.id AND <orders> WHERE <customers>",
        "SELECT c.id, o.id FROM customer c <join> orders o ON o.customer_id = c.id AND <customers> WHERE <orders>",
        "SELECT p.sku, sum(i.line_total) FROM product p <join> order_item i ON i.product_id = p.id AND <items>"
        " WHERE <products> OR <items> GROUP BY p.id",
        "SELECT id FROM customer c WHERE <customers> <set_operation> SELECT customer_id FROM orders o WHERE <orders>",
        "SELECT id, rank() OVER (ORDER BY points), (SELECT count(*) FROM orders o WHERE <orders>)"
        " FROM event WHERE <events>",
    ],
    "join": ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"],
    "set_operation": ["UNION", "UNION ALL", "INTERSECT", "EXCEPT ALL"],
}


def expanded(random, symbol):
    return re.sub(r"<(\w+)>", lambda found: expanded(random, found[1]), random.choice(GRAMMAR[symbol]))


def random_script(random):
    return Case(";\n".join(expanded(random, "statement") for _ in range(random.randint(1, 5))))


def random_query(random):
    return Case(expanded(random, "query"))
