-- The sample shop's customers. One of them has signed up twice.
CREATE TABLE customers (
    id        integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id text NOT NULL,
    name      text NOT NULL,
    points    integer NOT NULL DEFAULT 0 CHECK (points >= 0),
    -- Not granted, so SQL can't see it. An undo still brings it back.
    password_hash text NOT NULL DEFAULT md5(random()::text)
);

CREATE TABLE orders (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant_id   text NOT NULL,
    customer_id integer NOT NULL REFERENCES customers,
    total       numeric(10, 2) NOT NULL
);

INSERT INTO customers (tenant_id, name, points) VALUES
    ('acme', 'Harbour Cafe', 120), ('acme', 'Harbor Cafe Ltd', 45), ('acme', 'Station Bakery', 10), ('globex', 'Hill Workshop', 0);

INSERT INTO orders (tenant_id, customer_id, total) VALUES
    ('acme', 1, 93.00), ('acme', 2, 19.60), ('acme', 2, 41.70), ('acme', 3, 6.50), ('globex', 4, 17.00);
