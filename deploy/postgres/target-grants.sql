-- A reading and a writing role's rights in a target database, here the sample shop. Copy it for your own tables.
-- Run it as the tables' owner, after `countersign migrate` has created the receipts table.
\set ON_ERROR_STOP on
BEGIN;

-- Both read the tools' tables, and those that their foreign keys point at or come from.
GRANT SELECT ON products, categories TO shop_reader, shop_writer;

-- The writer sets only the tools' columns, and a new row's tenant. A delete tool would need DELETE as well.
GRANT INSERT (tenant_id, name, price, stock), UPDATE (name, price, stock) ON products TO shop_writer;

GRANT USAGE ON SCHEMA countersign TO shop_writer;
-- DELETE is only for retention.receipt_days.
GRANT SELECT, INSERT, UPDATE (receipt), DELETE ON countersign.receipts TO shop_writer;
-- Without this, a delete can't be undone.
GRANT SELECT, INSERT, DELETE ON countersign.deleted_rows TO shop_writer;

COMMIT;
