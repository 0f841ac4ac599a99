import { useDomainEvents } from "@countersign/sdk/react";
import { useEffect, useReducer, useState } from "react";

import type { Product } from "../server/shop.ts";
import { fetchAs, type Session } from "./session.tsx";

const RETRY_MS = 2000;

export function Products({ session }: { session: Session }) {
  const [products, setProducts] = useState<Product[]>([]);
  const [loads, reload] = useReducer((count) => count + 1, 0);

  useDomainEvents(({ action, events }) => {
    // The gate publishes events for what it writes itself. The app's own function has none.
    if (events.some(({ subject }) => subject.startsWith("product.")) || action.toolName === "set_stock") reload();
  }, reload);

  useEffect(() => {
    const stop = new AbortController();
    fetchAs(session, "/api/products", { signal: stop.signal })
      .then((response) => response.json())
      .then(setProducts, () => setTimeout(() => stop.signal.aborted || reload(), RETRY_MS));
    return () => stop.abort();
  }, [session, loads]);

  return (
    <aside>
      <table aria-label="Products">
        <thead>
          <tr>
            <th>Id</th>
            <th>Product</th>
            <th>Price</th>
            <th>Stock</th>
          </tr>
        </thead>
        <tbody>
          {products.map(({ id, name, price, stock }) => (
            <tr key={id}>
              <td>{id}</td>
              <td>{name}</td>
              <td>{price}</td>
              <td>{stock}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </aside>
  );
}
