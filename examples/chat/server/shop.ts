// The app's own database.

import { readFile } from "node:fs/promises";

import pg from "pg";

import { databaseUrl } from "./dev.ts";

export interface Product {
  id: number;
  name: string;
  price: string;
  stock: number;
}

const db = new pg.Pool({ connectionString: databaseUrl }).on("error", console.error);
await db.query(await readFile(new URL("shop.sql", import.meta.url), "utf8"));

export async function listProducts(tenantId: string) {
  const sql = "SELECT id, name, price, stock FROM products WHERE tenant_id = $1 ORDER BY id";
  return (await db.query<Product>(sql, [tenantId])).rows;
}

/** Answers whether the stock was still `from`, and so was set. */
export async function changeStock(tenantId: string, id: number, from: number, to: number) {
  const sql = "UPDATE products SET stock = $4 WHERE tenant_id = $1 AND id = $2 AND stock = $3";
  return (await db.query(sql, [tenantId, id, from, to])).rowCount === 1;
}
