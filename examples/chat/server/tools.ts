// The app's own tool. It is an ordinary tool of the AI SDK, and `gating` says what its card shows.

import { ToolError } from "@countersign/sdk";
import { callOf, type Gating } from "@countersign/sdk/ai";
import { tool } from "ai";
import { z } from "zod";

import { changeStock, listProducts } from "./shop.ts";

export const tools = {
  set_stock: tool({
    description: "Sets how many of a product are in stock.",
    inputSchema: z.object({ productId: z.int32(), stock: z.int32().min(0) }),
    // It runs only after approval, with the approved input, in a request or in the worker.
    async execute({ productId, stock }, options) {
      const { tenantId, records } = callOf(options);
      // The gate has checked the version. Checking it in the write too closes the moment in between.
      const isSet = await changeStock(tenantId, productId, Number(records[0]?.recordVersion), stock);
      if (!isSet) throw new ToolError("stale_version", "the stock has changed since the preview");
      return { stock };
    },
  }),
};

export const gating: Gating<typeof tools> = {
  set_stock: {
    async preview({ productId, stock }, { tenantId }) {
      const product = (await listProducts(tenantId)).find(({ id }) => id === productId);
      if (!product) throw new ToolError("record_not_found", `there is no product ${productId}`);
      const record = {
        entityType: "product",
        recordId: String(product.id),
        recordVersion: String(product.stock),
        label: product.name,
        fieldDiff: [{ field: "stock", before: product.stock, after: stock }],
      };
      return { records: [record] };
    },
  },
};
