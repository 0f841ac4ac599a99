import assert from "node:assert/strict";
import { CHANGE, addCustomers, columnOf, newInvoice, stageChange, stageMerge } from "../support/crm.js";
import { button, sees, shopTest } from "../support/shop.js";

const newKeys = (page) => page.getByRole("list", { name: "New keys" }).getByRole("listitem");

shopTest("a merge is written whole, and its undo, which can't be revised, brings all back", async (shop) => {
  const page = await shop.signIn((await stageMerge(shop)).approvalUrl);
  const tables = () => Promise.all(["customer", "invoice", "subscription"].map((t) => columnOf(shop, t, `${t}::text`)));
  const before = await tables();
  await button(page, "Confirm and delete 2 rows").click();
  await sees(page, "8 rows updated, 2 rows deleted.");
  assert.deepEqual(await columnOf(shop, "customer", "name"), ["Harbour Café", "Station Bakery"]);

  await button(page, "Undo").click();
  await sees(page, "An undo, staged by requester");
  assert.equal(await button(page, "Revise").count(), 0);
  await button(page, "Confirm").click();
  await sees(page, "2 rows inserted, 8 rows updated.");
  assert.deepEqual(await tables(), before);
});

shopTest("a refused undo says what stands in its way", async (shop) => {
  const [id] = await addCustomers(shop, "Ada", "Ben");
  const page = await shop.signIn((await stageChange(shop, "UPDATE customer SET tier = 'gold'")).approvalUrl);
  await button(page, "Confirm 2 rows").click();
  await sees(page, "2 rows updated.");
  await shop.query("UPDATE customer SET tier = 'bronze' WHERE id = $1", id);
  const [answer] = await Promise.all([page.waitForResponse("**/undo"), button(page, "Undo").click()]);
  await sees(page.getByRole("alert"), (await answer.json()).error);
  await sees(page, "Nothing was undone.");
});

shopTest("lines link to their new invoice, and the new keys show after the write", async (shop) => {
  const [id] = await addCustomers(shop, "Ada");
  const page = await shop.signIn((await stageChange(shop, newInvoice(id, "Mug", "Bowl"))).approvalUrl);
  const line = await page.getByRole("row", { name: "Mug" }).textContent();
  assert.match(line, /invoice_id the id of the new invoice/);
  assert.doesNotMatch(line, /null/);
  assert.equal(await page.getByRole("checkbox").count(), 0);

  await button(page, "Confirm").click();
  await sees(page, "3 rows inserted.");
  const [[invoice], [mug, bowl]] = [await columnOf(shop, "invoice", "id"), await columnOf(shop, "invoice_line", "id")];
  const keys = [`invoice ${invoice}`, `invoice_line ${mug}`, `invoice_line ${bowl}`];
  assert.deepEqual(await newKeys(page).allTextContents(), keys);
  await sees(page.getByRole("rowheader", { name: "Bowl" }), `id ${bowl}`);

  await button(page, "Undo").click();
  await button(page, "Confirm and delete 3 rows").click();
  await sees(page, "3 rows deleted.");
  assert.deepEqual(await columnOf(shop, "invoice", "id"), []);
});

shopTest(
  "revise edits the SQL on several lines and its parameters, and keeps a draft that is refused",
  async (shop) => {
    await addCustomers(shop, "Ada", "Ben");
    const sql = "UPDATE customer\nSET tier = $1";
    const page = await shop.signIn((await stageChange(shop, sql, { params: ["gold"], reason: "Loyal" })).approvalUrl);
    await button(page, "Revise").click();
    const box = page.getByRole("textbox", { name: "SQL" });
    await box.press("Control+End");
    await page.keyboard.type("\nWHERE nam = 'Ben'");
    await box.press("Control+Enter");
    await sees(page.getByRole("alert"), '"nam" does not exist');
    assert.equal(await box.inputValue(), `${sql}\nWHERE nam = 'Ben'`);

    await box.fill(`${sql}\nWHERE name = $2`);
    await page.getByRole("textbox", { name: "Parameters" }).fill('["bronze", "Ben"]');
    await button(page, "Preview revision").click();
    await sees(page, "Revised by requester");
    assert.match(await page.getByRole("blockquote").textContent(), /^The agent's word.*Loyal$/);
    await button(page, "Confirm").click();
    await sees(page, "1 row updated.");
    assert.deepEqual(await columnOf(shop, "customer", "tier"), ["silver", "bronze"]);
  },
);

shopTest("a reason that a person has edited is not shown as the agent's", async (shop) => {
  await addCustomers(shop, "Ada");
  const sql = "UPDATE customer SET tier = 'gold'";
  const page = await shop.signIn((await stageChange(shop, sql, { reason: "Loyal" })).approvalUrl);
  await button(page, "Revise").click();
  await button(page, "Edit as JSON").click();
  await page.getByLabel("Input as JSON").fill(JSON.stringify({ sql, reason: "A friend" }));
  await button(page, "Preview revision").click();
  await sees(page, "The reviser's word");
});

shopTest("one stale row stops a change, and refresh plans its SQL again", async (shop) => {
  const action = await stageMerge(shop);
  const page = await shop.signIn(action.approvalUrl);
  await shop.query("UPDATE customer SET tier = 'platinum' WHERE id = $1", action.input.params[1]);
  await button(page, "Confirm and delete 2 rows").click();
  await sees(page, "Nothing was written.");
  assert.equal((await columnOf(shop, "customer", "id")).length, 3);

  await button(page, "Refresh").click();
  await sees(page.getByRole("insertion"), "platinum");
  await button(page, "Confirm and delete 2 rows").click();
  await sees(page, "8 rows updated, 2 rows deleted.");
  assert.deepEqual(await columnOf(shop, "customer", "tier"), ["platinum", "silver"]);
});

shopTest("a change that fails says that nothing was written", async (shop) => {
  const [id] = await addCustomers(shop, "Ada");
  const page = await shop.signIn((await stageChange(shop, newInvoice(id, "Mug", "Sold out"))).approvalUrl);
  await button(page, "Confirm").click();
  await sees(page.locator(".outcome"), "Nothing was written.");
  await sees(page, "It would have done this:");
  assert.equal(await button(page, "Undo").count(), 0);
  assert.deepEqual(await columnOf(shop, "invoice", "id"), []);
});

shopTest("in a batch, a change keeps its summary, its new keys and its undo", async (shop) => {
  const [ada, ben] = await addCustomers(shop, "Ada", "Ben");
  const batch = await shop.stageBatch([
    { callId: "a", toolName: CHANGE, input: { sql: newInvoice(ada, "Mug") } },
    { callId: "b", toolName: CHANGE, input: { sql: `DELETE FROM customer WHERE id = ${ben}` } },
  ]);
  const page = await shop.signIn(batch.approvalUrl);
  await button(page, "Confirm 1 of 2 calls").waitFor();
  assert.equal(await page.getByRole("list", { name: "Summary" }).count(), 2);
  await page.getByRole("checkbox", { name: "Call 2" }).check();
  await button(page, "Confirm 2 calls, with deletes").click();
  await sees(page, "2 of 2 calls ran.");
  assert.equal(await newKeys(page).count(), 2);

  await button(page, "Undo").last().click();
  await button(page, "Confirm").click();
  await sees(page, "1 row inserted.");
  assert.deepEqual(await columnOf(shop, "customer", "id"), [ada, ben]);
});

shopTest("a table tool's delete and insert can be undone", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const page = await shop.signIn(
    (await shop.stage("catalog.delete_products", { records: ids.map((id) => ({ id })) })).approvalUrl,
  );
  const undo = async (confirm) => {
    await button(page, "Undo").click();
    await sees(page, "An undo, staged by requester");
    assert.equal(await button(page, "Revise").count(), 0);
    await page.getByRole("button", { name: confirm }).click();
    await sees(page.locator(".outcome"), "Done");
  };
  await button(page, "Confirm and delete 2 records").click();
  await undo(/^Confirm(?!.*delete)/);
  assert.deepEqual(await shop.column("id"), ids);

  await page.goto((await shop.stage("catalog.create_categories", { values: { name: "Tea" } })).approvalUrl);
  await button(page, "Confirm").click();
  await undo(/^Confirm.*delete/);
  assert.deepEqual(await columnOf(shop, "categories", "name"), []);
});
