import assert from "node:assert/strict";
import { UPDATE, VIEW, button, rows, sees, shopTest } from "../support/shop.js";

shopTest("a batch is one row, its danger call starts unticked, and only ticked calls run", async (shop) => {
  const [mug, bowl, plate] = await shop.addProducts("Mug", "Bowl", "Plate");
  await shop.stageBatch([
    { callId: "a", toolName: UPDATE, input: { id: mug, patch: { price: "12" } } },
    { callId: "b", toolName: UPDATE, input: { id: bowl, patch: { price: "13" } } },
    { callId: "c", toolName: "catalog.delete_products", input: { id: plate } },
  ]);
  const page = await shop.signIn("/");
  assert.equal(await page.getByRole("checkbox", { name: "Plate" }).isChecked(), false);
  assert.equal(await rows(page).count(), 1);

  await page.getByRole("checkbox", { name: "Bowl" }).uncheck();
  await button(page, "Confirm 1 of 3 calls").click();
  await sees(page, "1 of 3 calls ran.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "10.00"]);
});

shopTest("a plan shows its binding, needs its danger step ticked, and runs whole", async (shop) => {
  const [mug, plate] = await shop.addProducts("Mug", "Plate");
  const bindings = [{ pointer: "/patch/category_id", fromCallId: "a", resultPointer: "/recordId" }];
  const calls = [
    { callId: "a", toolName: "catalog.create_categories", input: { values: { name: "Kitchen" } } },
    { callId: "b", toolName: UPDATE, input: { id: mug, patch: {} }, bindings },
    { callId: "c", toolName: "catalog.delete_products", input: { id: plate } },
  ];
  const plan = await shop.stageBatch(calls, { writeGate: "plan-reviewed", title: "Tidy the catalog" });
  const page = await shop.signIn(plan.approvalUrl);
  await button(page, "The id from step 1").click();
  assert.match(await page.locator("li:focus").innerText(), /Kitchen/);
  assert.equal(await button(page, "Confirm plan").isDisabled(), true);

  await page.getByRole("checkbox").check();
  await button(page, "Confirm plan, with deletes").click();
  await sees(page, "3 of 3 calls ran.");
  const [kitchen] = await shop.query("SELECT id FROM categories WHERE tenant_id = $1", shop.tenant);
  assert.deepEqual(await shop.column("category_id"), [kitchen.id]);
});

shopTest(
  "when a batch is replaced, an unticked call stays out and a danger call must be ticked again",
  async (shop) => {
    const [mug, bowl, plate] = await shop.addProducts("Mug", "Bowl", "Plate");
    const stage = (turn) =>
      shop.stageBatch([
        { callId: `${turn}a`, toolName: UPDATE, input: { id: mug, patch: { price: "12" } } },
        { callId: `${turn}b`, toolName: UPDATE, input: { id: bowl, patch: { price: "13" } } },
        { callId: `${turn}c`, toolName: "catalog.delete_products", input: { id: plate } },
      ]);
    const page = await shop.signIn((await stage(1)).approvalUrl);
    await page.getByRole("checkbox", { name: "Bowl" }).uncheck();
    await page.getByRole("checkbox", { name: "Plate" }).check();
    await shop.setPrice(plate, 11);
    await stage(2);

    await page.getByLabel("I have read the new version").check();
    await button(page, "Confirm 1 of 3 calls").click();
    await sees(page, "1 of 3 calls ran.");
    assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "11.00"]);
  },
);

shopTest("a call that one approver left out can't be ticked by the next", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const call = (id) => ({ callId: id, toolName: "finance.set_prices", input: { id, patch: { price: "12" } } });
  const { approvalUrl } = await shop.stageBatch(ids.map(call));
  const features = [VIEW, "finance.approve"];
  const first = await shop.signIn(approvalUrl, { user: "approver-1", features });
  await first.getByRole("checkbox", { name: "Bowl" }).uncheck();
  await button(first, "Confirm 1 of 2 calls").click();
  await sees(first, "You have approved.");

  const second = await shop.signIn(approvalUrl, { user: "approver-2", features });
  assert.equal(await second.getByRole("checkbox", { name: "Bowl" }).isDisabled(), true);
  await button(second, "Confirm 1 of 2 calls").click();
  await sees(second, "1 of 2 calls ran.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});
