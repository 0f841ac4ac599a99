import assert from "node:assert/strict";
import { addCustomers, columnOf, customerNames, stageChange, stageMerge } from "../support/crm.js";
import { button, sees, shopTest } from "../support/shop.js";

const summaryLines = (page) => page.getByRole("list", { name: "Summary" }).getByRole("listitem");
const pagesOf = (page, name) => page.getByRole("group", { name: `Pages of ${name}` });

shopTest("a merge leads with a line for each statement and table, and marks its cascade", async (shop) => {
  const action = await stageMerge(shop);
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "7 rows alike");
  const lines = await summaryLines(page).allTextContents();
  assert.equal(lines.length, 4);
  action.recordGroups.forEach(({ summary }, index) => assert.ok(lines[index].startsWith(summary), lines[index]));
  assert.match(lines[3], /^subscription.*Cascade.*Statement 3$/);
  assert.equal(await page.getByText("every row of").count(), 0);
  assert.equal(await page.getByRole("checkbox").count(), 0);

  assert.equal(await page.locator(".script .lines").textContent(), action.input.sql);
  assert.deepEqual(
    await page.getByRole("list", { name: "Parameters" }).getByRole("listitem").allTextContents(),
    action.input.params.map((id, index) => `$${index + 1} = ${id}`),
  );
  assert.match(await page.getByRole("blockquote").textContent(), /^The agent's word.*signed up twice/);

  await summaryLines(page).last().getByRole("button").click();
  assert.match(await page.locator(".group:focus").textContent(), /Cascade from customer.*Values to delete.*Newsletter/);
});

shopTest("a change to a whole table is loud, and its button says what it deletes", async (shop) => {
  await addCustomers(shop, "Ada", "Ben", "Cy");
  const page = await shop.signIn((await stageChange(shop, "UPDATE customer SET tier = 'gold'")).approvalUrl);
  await sees(page.locator(".loud"), "Updates every row of customer");

  await page.goto((await stageChange(shop, "DELETE FROM customer")).approvalUrl);
  await sees(page.locator(".loud"), "Deletes every row of customer");
  await page.getByRole("checkbox", { name: "Ben" }).uncheck();
  await button(page, "Confirm and delete 2 of 3 rows").click();
  await sees(page, "2 rows deleted. 1 left out by an approver.");
  assert.deepEqual(await columnOf(shop, "customer", "name"), ["Ben"]);
});

shopTest("of 2,000 rows, those alike share a diff, and each can be reached and unticked", async (shop) => {
  await addCustomers(shop, ...customerNames(2000));
  const sql = "UPDATE customer SET tier = CASE WHEN name LIKE '%00' THEN 'tier of ' || name ELSE 'gold' END";
  const page = await shop.signIn((await stageChange(shop, sql)).approvalUrl);
  await sees(page, "Rows 1–1,989 of 2,000");
  await button(page, "List them").click();
  await pagesOf(page, "rows alike").getByLabel("Page").fill("999");
  await page.keyboard.press("Enter");
  await sees(page, "1,969–1,980 of 1,980");
  await page.getByRole("checkbox", { name: "Customer 1999 id" }).uncheck();
  const alike = page.getByRole("checkbox", { name: "1,980 rows alike" });
  assert.equal(await alike.evaluate((box) => box.indeterminate), true);

  await button(pagesOf(page, "customer"), "Next").click();
  await page.getByRole("checkbox", { name: "Customer 1000 id" }).uncheck();
  await page.getByRole("searchbox").fill("tier of customer 20");
  await sees(page, "2 rows found");
  await page.getByLabel("All 2 matching rows").uncheck();
  await page.getByRole("searchbox").fill("nobody");
  await sees(page, "No match.");

  await button(page, "Confirm 1,996 of 2,000 rows").click();
  await sees(page, "1,996 rows updated.");
  const tiers = await columnOf(shop, "customer", "tier");
  assert.deepEqual(
    tiers.flatMap((tier, index) => (tier === "silver" ? [index + 1] : [])),
    [200, 1000, 1999, 2000],
  );
  await page.getByLabel("Only those not written").check();
  await sees(page, "4 rows found");
});

shopTest("many statements fold in the summary, but never a delete", async (shop) => {
  const [doomed, ...ids] = await addCustomers(shop, "Doomed", ...customerNames(24));
  const updates = ids.map((id) => `UPDATE customer SET phone = 'line ${id}' WHERE id = ${id};`);
  const sql = `${updates.join("\n")}\nDELETE FROM customer WHERE id = ${doomed};`;
  const page = await shop.signIn((await stageChange(shop, sql)).approvalUrl);
  await sees(page, "Groups 1–10 of 25");
  await page.getByRole("searchbox").fill("Customer 7");
  await summaryLines(page).getByRole("button", { name: "Statement 25" }).click();
  assert.match(await page.locator(".group:focus").textContent(), /Doomed/);

  await button(page, "Show 16 more lines, for 16 rows").click();
  assert.equal(await summaryLines(page).count(), 25);
});

shopTest("a link names which of several new rows it means", async (shop) => {
  const sql = `WITH created AS (INSERT INTO customer (name) VALUES ('Ada'), ('Ben') RETURNING id, name)
    INSERT INTO invoice (customer_id, total) SELECT id, 77 FROM created WHERE name = 'Ben'`;
  const page = await shop.signIn((await stageChange(shop, sql)).approvalUrl);
  await sees(page.getByRole("row", { name: "77.00" }), "the id of the new customer (new-2)");
  await sees(page.getByRole("rowheader", { name: "Ben" }), "new-2");
});

shopTest("markup and invisible characters in a change stay text, and are written as they are", async (shop) => {
  const hostile = "<img src=x onerror=alert(1)>\u202Egpj";
  const [id] = await addCustomers(shop, hostile);
  const sql = `UPDATE customer SET tier = $1 WHERE id = ${id} -- ${hostile}`;
  const page = await shop.signIn((await stageChange(shop, sql, { params: [hostile], reason: hostile })).approvalUrl);
  for (const part of [".reason", ".script .lines", ".script .pairs", ".record-name", "ins"]) {
    assert.match(await page.locator(part).textContent(), /<img src=x onerror=alert\(1\)>U\+202Egpj/);
  }
  assert.equal(await page.getByRole("article").locator("img").count(), 0);
  assert.doesNotMatch(await page.getByRole("article").textContent(), /\u202E/);

  await button(page, "Revise").click();
  await sees(page, "This SQL has invisible characters.");
  await button(page, "Back").click();
  await button(page, "Confirm").click();
  await sees(page, "1 row updated.");
  assert.deepEqual(await columnOf(shop, "customer", "tier"), [hostile]);
});
