// A card says what is true, also after a reload, and after whatever has happened since it ended.

import assert from "node:assert/strict";
import { APPROVER, DELETE, elsewhere, embed, expire, stageCategories, tick } from "../support/cards.js";
import { columnOf } from "../support/crm.js";
import { UPDATE, button, sees, shopTest } from "../support/shop.js";

const standing = (page, label) => page.locator(".standing").getByText(label, { exact: true }).waitFor();

shopTest("an expired card hears that it was staged again, so an insert is approved once", async (shop) => {
  const action = await stageCategories(shop, "Tea");
  await expire(shop, action);
  const host = await shop.newPage();
  await embed(host, await shop.mintPerson(), action.id);
  await sees(host, "so nothing was written");

  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Stage again").click();
  await sees(page, "Refreshed by requester");
  assert.equal(await page.getByText("A repeat.").count(), 0);
  await sees(host, "It was staged again, and that waits for approval.");
  assert.deepEqual(await host.locator(".follow-ups button").allTextContents(), ["Open the newer one"]);

  await button(page, "Confirm").click();
  await sees(host, "It was staged again, and that has run.");
  assert.doesNotMatch(await host.locator(".outcome").innerText(), /nothing was written/i);
  await host.waitForFunction(() => window.outcomes.at(-1)?.status === "confirmed");
  const [id] = await columnOf(shop, "categories", "id");
  await sees(page.locator(".record-name"), `id ${id}`);
  assert.equal(await page.getByRole("list", { name: "New keys" }).textContent(), `categories ${id}`);
});

shopTest("an undone action says so, and one whose undo waits leads to it", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  await elsewhere(shop, `/actions/${action.id}/confirm`);
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Undo").waitFor();
  await elsewhere(shop, `/actions/${action.id}/undo`);
  await sees(page, "An undo waits for approval.");
  await button(page, "Open the undo").click();
  await button(page, "Confirm").click();
  await standing(page, "Done");
  await page.goto(action.approvalUrl);
  await standing(page, "Undone");
  assert.equal(await button(page, "Undo").count(), 0);
});

shopTest("a partial undo says what it leaves, before and after it runs", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const action = await shop.stagePrices(ids, "12");
  await elsewhere(shop, `/actions/${action.id}/confirm`);
  await shop.setPrice(ids[1], 15);
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Undo").click();
  await sees(page, "Only part is undone. It leaves 1 record");
  await button(page, "Confirm").click();
  await standing(page, "Partly done");
  await sees(page, "Not undone: 1 record that changed since.");
  await page.goto(action.approvalUrl);
  await standing(page, "Partly undone");
  assert.deepEqual(await shop.column("price"), ["10.00", "15.00"]);
});

shopTest("a repeat doesn't claim that records were written which never were", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const input = { records: ids.map((id) => ({ id, patch: { price: "12" } })) };
  const stage = (callId) => shop.stage(UPDATE, input, { conversationId: "chat", callId });
  const page = await shop.signIn((await stage("first")).approvalUrl);
  await tick(page, "Bowl").uncheck();
  await button(page, "Confirm 1 of 2 records").click();
  await standing(page, "Partly done");
  await page.goto((await stage("second")).approvalUrl);
  await sees(page, "The same call was made before, and didn't write this record.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});

shopTest("a reviser is offered no Confirm, even after someone else's refresh", async (shop) => {
  const ids = await shop.addProducts("Mug");
  const { approvalUrl } = await shop.stagePrices(ids, "12", "finance.set_prices");
  const page = await shop.signIn(approvalUrl, { user: "approver-1", features: APPROVER });
  await button(page, "Revise").click();
  await page.keyboard.type("13\n");
  await sees(page, "You revised this");
  await shop.setPrice(ids[0], 11);
  const [{ id }] = (await shop.call("/actions?status=pending")).actions;
  await elsewhere(shop, `/actions/${id}/refresh`);
  await sees(page, "Refreshed by requester");
  await sees(page, "You revised this");
  assert.equal(await button(page, "Confirm").count(), 0);
});

for (const [sql, cause] of [
  ["DELETE FROM products WHERE id = $1", "a record that it needs no longer exists"],
  ["UPDATE products SET price = 12 WHERE id = $1", "the data is already as asked"],
]) {
  shopTest(`a stale notice outlasts a reload, and offers a way out when ${cause}`, async (shop) => {
    const [id] = await shop.addProducts("Mug");
    const action = await shop.stage(UPDATE, { id, patch: { price: "12" } }, { conversationId: "chat", callId: "x9" });
    const page = await shop.signIn(action.approvalUrl);
    await shop.query(sql, id);
    await button(page, "Confirm").click();
    await button(page, "Refresh").waitFor();
    await page.reload();
    await sees(page, new RegExp(`^Record ${id} changed since the preview`));
    await button(page, "Refresh").click();
    await sees(page, cause);
    await button(page, "Cancel and tell the agent").click();
    await standing(page, "Cancelled");
    assert.ok((await shop.call(`/actions/${action.id}/wait`)).modelMessage.includes(cause));
  });
}

shopTest("a long reason is neither cut nor sent, and one of 500 emoji is", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Cancel").click();
  await page.keyboard.insertText("x".repeat(520));
  await button(page, "Cancel it").click();
  await sees(page, "20 characters too long");
  assert.equal((await page.getByLabel("Reason").inputValue()).length, 520);
  await page.getByLabel("Reason").fill("🙂".repeat(500));
  await button(page, "Cancel it").click();
  await standing(page, "Cancelled");
  assert.equal((await shop.call(`/actions/${action.id}`)).cancelReason, "🙂".repeat(500));
});

shopTest("a button that deletes several records says so, with ticks or without", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl", "Plate");
  const page = await shop.signIn((await shop.stage(DELETE, { records: ids.map((id) => ({ id })) })).approvalUrl);
  await tick(page, "Mug").uncheck();
  await button(page, "Confirm and delete 2 of 3 records").waitFor();
  const preview = { records: ids.map((recordId) => ({ recordId, fieldDiff: [] })) };
  await page.goto((await shop.stage("mail.purge", {}, { preview })).approvalUrl);
  assert.equal(await page.getByRole("button", { name: "Confirm" }).textContent(), "Confirm and delete 3 records");
});

shopTest("a finding settles an unknown outcome on its card, in its history and on a repeat", async (shop) => {
  const stage = (callId) => shop.stage("mail.send", { to: "list@example.com" }, { conversationId: "chat", callId });
  const action = await stage("first");
  await elsewhere(shop, `/actions/${action.id}/confirm?waitSeconds=0`);
  await shop.endInDoubt(action);
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Record what you found").click();
  assert.equal(await button(page, "Revise").count(), 0);
  await page.getByLabel("It was not written").check();
  await page.getByLabel("How you know").fill("<b>Not</b> in the outbox");
  await button(page, "Record it").click();
  await sees(page, "requester checked, and found that it was not written.");
  await sees(page, "<b>Not</b> in the outbox");
  await button(page, "Revise").waitFor();

  await elsewhere(shop, `/actions/${action.id}/finding`, { written: true });
  await sees(page, "found that it was written.");
  await page.getByText("History").click();
  await sees(page, "Checked: it was not written · requester");
  await page.goto((await stage("second")).approvalUrl);
  await sees(page, "This has already been done");
});
