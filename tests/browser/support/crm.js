// A shop's customers and invoices, and SQL changes to them.

export const CHANGE = "db.change";

const MERGE = `UPDATE invoice SET customer_id = $1 WHERE customer_id = $2;
UPDATE customer c SET phone = d.phone, tier = d.tier FROM customer d WHERE c.id = $1 AND d.id = $2;
DELETE FROM customer WHERE id = $2;`;

export function customerNames(count) {
  return Array.from({ length: count }, (_, index) => `Customer ${index + 1}`);
}

/** Adds customers in the silver tier, and answers their ids. */
export async function addCustomers(shop, ...names) {
  const sql = "INSERT INTO customer (tenant_id, name) SELECT $1, unnest($2::text[]) RETURNING id";
  return (await shop.query(sql, shop.tenant, names)).map(({ id }) => id);
}

/** One column of the tenant's rows, in id order. */
export async function columnOf(shop, table, name) {
  const rows = await shop.query(`SELECT ${name} AS value FROM ${table} WHERE tenant_id = $1 ORDER BY id`, shop.tenant);
  return rows.map(({ value }) => value);
}

export function stageChange(shop, sql, more) {
  return shop.stage(CHANGE, { sql, ...more });
}

/** The SQL for an invoice and its lines, which need its key. */
export function newInvoice(customerId, ...items) {
  return `WITH created AS (INSERT INTO invoice (customer_id, total) VALUES (${customerId}, 20) RETURNING id)
INSERT INTO invoice_line (invoice_id, item)
SELECT id, item FROM created, (VALUES ${items.map((item) => `('${item}')`).join(", ")}) AS items (item)`;
}

/** Adds one person twice, and stages the merge: it moves 7 invoices, and its delete reaches a subscription. */
export async function stageMerge(shop) {
  const [kept, duplicate, other] = await addCustomers(shop, "Harbour Café", "Harbor Cafe Ltd", "Station Bakery");
  await shop.query("UPDATE customer SET email = 'orders@example.com' WHERE id = ANY($1)", [kept, duplicate]);
  await shop.query("UPDATE customer SET phone = '+1 202 555 0142', tier = 'gold' WHERE id = $1", duplicate);
  await shop.query(
    "INSERT INTO invoice (tenant_id, customer_id, total) SELECT $1, unnest($2::int[]), 19.8",
    shop.tenant,
    [other, ...Array(7).fill(duplicate)],
  );
  await shop.query(
    "INSERT INTO subscription (tenant_id, customer_id, list) SELECT $1, unnest($2::int[]), 'Newsletter'",
    shop.tenant,
    [kept, duplicate],
  );
  const reason =
    "This café signed up twice with the same email. Keep the older account, with the invoices and gold tier.";
  return stageChange(shop, MERGE, { params: [kept, duplicate], reason });
}
