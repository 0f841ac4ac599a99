-- The databases and roles of the sample shop, the example module and the example subscriber.
\getenv reader_password SHOP_READER_PASSWORD
\getenv writer_password SHOP_WRITER_PASSWORD
\getenv workspace_password WORKSPACE_PASSWORD
\getenv subscriber_password SUBSCRIBER_PASSWORD

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['shop_reader', 'shop_writer', 'workspace', 'subscriber']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE shop_reader PASSWORD :'reader_password';
ALTER ROLE shop_writer PASSWORD :'writer_password';
ALTER ROLE workspace PASSWORD :'workspace_password';
ALTER ROLE subscriber PASSWORD :'subscriber_password';

SELECT format('CREATE DATABASE %I OWNER %I', name, owner)
FROM (VALUES ('shop', 'countersign_owner'), ('workspace', 'workspace'), ('subscriber', 'subscriber')) AS wanted (name, owner)
WHERE name NOT IN (SELECT datname FROM pg_database) \gexec

REVOKE ALL ON DATABASE shop, workspace, subscriber FROM PUBLIC;
GRANT CONNECT ON DATABASE shop TO shop_reader, shop_writer;

\connect shop
SELECT to_regclass('products') IS NULL AS is_empty \gset
\if :is_empty
    BEGIN;
    SET LOCAL ROLE countersign_owner;
    \include /sql/shop.sql
    COMMIT;
\endif
