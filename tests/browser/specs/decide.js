import assert from "node:assert/strict";
import { UPDATE, VIEW, button, sees, shopTest } from "../support/shop.js";

shopTest("confirm writes, and undo puts it back after a confirm of its own", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12.5");
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "12.50");
  assert.deepEqual(await shop.column("price"), ["10.00"]);

  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["12.50"]);
  await page.getByText("History").click();
  await sees(page, "Approved · requester");

  await button(page, "Undo").click();
  await sees(page, "An undo, staged by requester");
  assert.deepEqual(await shop.column("price"), ["12.50"]);
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["10.00"]);
});

shopTest("cancel by keyboard tells the agent the reason", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "1");
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Cancel").press("Enter");
  await page.keyboard.type("Below cost 🙂");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await sees(page, "Cancelled by requester");

  assert.match((await shop.call(`/actions/${action.id}/wait`)).modelMessage, /Below cost 🙂/);
  assert.deepEqual(await shop.column("price"), ["10.00"]);
});

shopTest("100 revised to 80 writes 80, and the old link leads to the revision", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const action = await shop.stage(UPDATE, { id, patch: { price: "100" } });
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Revise").click();
  await page.getByLabel("price").fill("cheap");
  await button(page, "Preview revision").click();
  await page.getByRole("alert").getByText("/patch/price").waitFor();
  await page.getByLabel("price").fill("80");
  await button(page, "Preview revision").click();
  await sees(page, "Revised by requester");

  await page.goto(action.approvalUrl);
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.notEqual(page.url(), action.approvalUrl);
  assert.deepEqual(await shop.column("price"), ["80.00"]);
  await page.getByRole("link", { name: "See the original" }).click();
  await sees(page, "A newer version took its place.");
});

shopTest("a stale action is refused, and refresh shows the new value", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const page = await shop.signIn((await shop.stagePrices([id], "12")).approvalUrl);
  await shop.setPrice(id, 11);
  await button(page, "Confirm").click();
  await sees(page, "changed since the preview");
  assert.deepEqual(await shop.column("price"), ["11.00"]);

  await button(page, "Refresh").click();
  await page.getByRole("deletion").getByText("11.00").waitFor();
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["12.00"]);
});

shopTest("an unticked and a stale record are not written, and the stale one can be refreshed", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl", "Plate");
  const page = await shop.signIn((await shop.stagePrices(ids, "12")).approvalUrl);
  await page.getByRole("checkbox", { name: "Bowl" }).uncheck();
  await shop.setPrice(ids[2], 11);
  await button(page, "Confirm 2 of 3 records").click();
  await sees(page, "1 of 3 records updated. 1 left out by an approver. 1 changed since the preview.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "11.00"]);

  await button(page, "Refresh stale records").click();
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "12.00"]);
});

shopTest("an unticked record stays out after a refresh, and the whole input can be read", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const page = await shop.signIn((await shop.stagePrices(ids, "12")).approvalUrl);
  await page.getByText("The tool's whole input").click();
  await sees(page, '"patch": {');
  await page.getByRole("checkbox", { name: "Bowl" }).uncheck();
  await shop.setPrice(ids[0], 11);
  await button(page, "Confirm 1 of 2 records").click();
  await button(page, "Refresh").click();
  await sees(page, "Refreshed by requester");
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});

shopTest("two approvers complete a count of two, and only what both approved runs", async (shop) => {
  const { approvalUrl } = await shop.stagePrices(await shop.addProducts("Mug", "Bowl"), "12", "finance.set_prices");
  const features = [VIEW, "finance.*"];
  const requester = await shop.signIn(approvalUrl, { features });
  await sees(requester, "someone else must approve");
  assert.equal(await requester.getByRole("button", { name: "Confirm" }).count(), 0);

  const first = await shop.signIn(approvalUrl, { user: "approver-1", features });
  await first.getByRole("checkbox", { name: "Bowl" }).uncheck();
  await button(first, "Confirm 1 of 2 records").click();
  await sees(first, "You have approved.");
  assert.equal(await first.getByRole("checkbox").count(), 0);
  assert.deepEqual(await shop.column("price"), ["10.00", "10.00"]);

  const second = await shop.signIn(approvalUrl, { user: "approver-2", features });
  await sees(second, "approver-1 left out Bowl");
  await sees(second.getByRole("row", { name: "Bowl" }), "Left out");
  assert.equal(await second.getByRole("checkbox", { name: "Bowl" }).isDisabled(), true);
  await button(second, "Confirm 1 of 2 records").click();
  await sees(requester, "1 of 2 records updated.");
  await sees(requester, "2 of 2 approvals");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});

shopTest("time left goes by the gate's clock, and an overdue action shows as expired", async (shop) => {
  const ids = await shop.addProducts("Mug");
  const page = await shop.signIn((await shop.stagePrices(ids, "12")).approvalUrl);
  await page.clock.setSystemTime(Date.now() + 86_400_000);
  await page.reload();
  await sees(page, /^1[0-5] min left$/);

  await page.goto((await shop.stagePrices(ids, "5", "catalog.flash_sale")).approvalUrl);
  await sees(page, "Nobody decided in time");
  assert.equal(await button(page, "Confirm").count(), 0);
  assert.deepEqual(await shop.column("price"), ["10.00"]);
});

shopTest("a runtime's tool shows its input, and a repeat after an unknown outcome warns", async (shop) => {
  const mail = { to: "list@example.com", subject: "Spring sale" };
  const action = await shop.stage("mail.send", mail, { conversationId: "chat", callId: "first" });
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "The runtime's word.");
  await sees(page, '"subject": "Spring sale"');
  await button(page, "Confirm").click();
  await sees(page, "Approved, waiting for the agent");

  await shop.endInDoubt(action);
  await sees(page, "It may or may not have been written.");

  const repeat = await shop.stage("mail.send", mail, { conversationId: "chat", callId: "second" });
  assert.equal(repeat.repeatOf, action.id);
  await page.goto(repeat.approvalUrl);
  await sees(page, "This may already have been done");
});
