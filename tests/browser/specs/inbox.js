import assert from "node:assert/strict";
import { button, sees, shopTest } from "../support/shop.js";

const names = (count) => Array.from({ length: count }, (_, index) => `Item ${index + 1}`);

shopTest("1,000 records can be paged, searched and ticked", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts(...names(1000)), "12");
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "price in 1,000 records");
  await button(page, "Next").click();
  await page.getByRole("checkbox", { name: "Item 26 " }).uncheck();
  await page.getByRole("searchbox").fill("Item 99");
  await page.getByLabel("All 11 matching records").uncheck();
  await button(page, "Confirm 988 of 1,000 records").click();
  await sees(page, "988 of 1,000 records updated.");

  const prices = await shop.column("price");
  const unwritten = prices.flatMap((price, index) => (price === "10.00" ? [index + 1] : []));
  assert.deepEqual(unwritten, [26, 99, 990, 991, 992, 993, 994, 995, 996, 997, 998, 999]);
  await page.getByLabel("Only those not written").check();
  await sees(page, "1–12 of 12");
});
