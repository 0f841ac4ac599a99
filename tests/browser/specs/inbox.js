import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { VIEW, button, rows, sees, shopTest } from "../support/shop.js";
import { until } from "../support/stack.js";

const names = (count) => Array.from({ length: count }, (_, index) => `Item ${index + 1}`);
const hasRows = (page, count) => until(`the list has ${count} rows`, async () => (await rows(page).count()) === count);

shopTest("past actions page, filter and export", async (shop) => {
  const ids = await shop.addProducts(...names(27));
  for (const id of ids) {
    const action = await shop.stagePrices([id], "12", id === ids[0] ? "finance.set_prices" : undefined);
    await shop.call(`/actions/${action.id}/cancel`, {});
  }
  const page = await shop.signIn("/past");
  await hasRows(page, 25);
  await button(page, "Older").click();
  await hasRows(page, 2);

  await button(page, "Filter").click();
  await page.getByLabel("Tool").fill("finance.set_prices");
  await page.keyboard.press("Enter");
  await hasRows(page, 1);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "JSON Lines" }).click(),
  ]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\n");
  assert.deepEqual(
    lines.map((line) => JSON.parse(line).targetRecordId),
    [ids[0]],
  );

  await page.getByLabel("Status").selectOption("failed");
  await sees(page, "No action matches");
});

shopTest("a read-only override blocks a confirm until it is removed", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const policies = await shop.signIn("/policies", { features: [VIEW, "ai_assistant.settings.manage"] });
  await policies.getByRole("combobox").selectOption("read-only");
  await button(policies, "Set override").click();
  await sees(policies, "Overridden by requester");

  const page = await policies.context().newPage();
  await page.goto(action.approvalUrl);
  await button(page, "Confirm").click();
  assert.match(await page.getByRole("alert").innerText(), /read-only/);
  assert.deepEqual(await shop.column("price"), ["10.00"]);

  await button(policies, "Remove override").click();
  await button(policies, "Remove override").waitFor({ state: "hidden" });
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
});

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
