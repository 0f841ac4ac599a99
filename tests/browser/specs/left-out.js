// What a person left out stays out, by the record's identity, until a person puts it back.

import assert from "node:assert/strict";
import { APPROVER, deafen, elsewhere, expire, priceCall, reviseAsJson } from "../support/cards.js";
import { setTick, stageCategories, tick } from "../support/cards.js";
import { columnOf } from "../support/crm.js";
import { button, sees, shopTest } from "../support/shop.js";

shopTest("an untick outlasts a refresh and then a revision", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const page = await shop.signIn((await shop.stagePrices(ids, "12")).approvalUrl);
  await tick(page, "Bowl").uncheck();
  await shop.setPrice(ids[0], 11);
  await button(page, "Confirm 1 of 2 records").click();
  await button(page, "Refresh").click();
  await sees(page, "Refreshed by requester");
  await button(page, "Revise").click();
  await page.getByLabel("#1 › patch › price").fill("13");
  await page.keyboard.press("Enter");
  await sees(page, "Revised by requester");
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["13.00", "10.00"]);
});

shopTest("an unticked new row stays out when the row before it is revised away", async (shop) => {
  const action = await stageCategories(shop, "Tea", "Coffee", "Cocoa");
  const page = await shop.signIn(action.approvalUrl);
  await tick(page, "Coffee").uncheck();
  await reviseAsJson(page, { records: action.input.records.slice(1) });
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records created.");
  assert.deepEqual(await columnOf(shop, "categories", "name"), ["Cocoa"]);
});

shopTest(
  "unticks outlast a reload, Back and an expiry, show in a second tab, and fold in the history",
  async (shop) => {
    const action = await shop.stagePrices(await shop.addProducts("Mug", "Bowl", "Plate"), "12");
    const page = await shop.signIn(action.approvalUrl);
    const second = await page.context().newPage();
    await second.goto(action.approvalUrl);
    await setTick(page, "Mug", false);
    await setTick(page, "Bowl", false);
    await button(second, "Confirm 1 of 3 records").waitFor();
    await setTick(second, "Mug", true);
    await button(page, "Confirm 2 of 3 records").waitFor();

    await page.reload();
    await page.getByRole("link", { name: "Past" }).click();
    await page.goBack();
    await button(page, "Confirm 2 of 3 records").waitFor();
    await page.getByText("History").click();
    const history = page.locator(".history > div > .timeline > li");
    await sees(history, "3 changes");
    assert.match(await history.last().innerText(), /Changed the ticks · requester.*Put back: Mug\s+Left out: Bowl/s);
    assert.equal(await history.count(), 2);

    await expire(shop, action);
    await button(page, "Stage again").click();
    await button(page, "Confirm 2 of 3 records").click();
    await sees(page, "2 of 3 records updated.");
    assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "12.00"]);
  },
);

shopTest("a refresh doesn't tick what another approver refused", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const { approvalUrl } = await shop.stagePrices(ids, "12", "finance.set_prices");
  const first = await shop.signIn(approvalUrl, { user: "approver-1", features: APPROVER });
  await tick(first, "Bowl").uncheck();
  await button(first, "Confirm 1 of 2 records").click();
  await sees(first, "You have approved.");

  await shop.setPrice(ids[0], 11);
  const second = await shop.signIn(approvalUrl, { user: "approver-2", features: APPROVER });
  await button(second, "Confirm 1 of 2 records").click();
  await button(second, "Refresh").click();
  await sees(second, "Refreshed by approver-2");
  assert.equal(await tick(second, "Bowl").isChecked(), false);
  await sees((await shop.signIn(approvalUrl)).getByRole("row", { name: "Bowl" }), "Left out");
});

shopTest("a left-out record that has no box of its own must be put back to run", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug", "Bowl"), "12");
  const page = await shop.signIn(action.approvalUrl);
  await tick(page, "Bowl").uncheck();
  await reviseAsJson(page, { records: action.input.records.slice(1) });
  await sees(page, "Left out earlier: Bowl.");
  assert.equal(await button(page, "Confirm").evaluate((element) => element.disabled), true);
  await Promise.all([page.waitForResponse("**/selection"), button(page, "Put it back").click()]);
  await page.getByText("Left out earlier").waitFor({ state: "hidden" });
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["10.00", "12.00"]);
});

shopTest("a tick that doesn't reach the gate is shown, holds up a decision, and is sent again", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug", "Bowl"), "12");
  const page = await shop.signIn(action.approvalUrl);
  await page.route("**/selection", (route) => route.abort());
  await tick(page, "Bowl").uncheck();
  await sees(page.getByRole("alert"), "Your last tick isn't saved yet.");
  await Promise.all([page.waitForEvent("requestfailed"), button(page, "Confirm 1 of 2 records").click()]);
  assert.equal((await shop.call(`/actions/${action.id}`)).status, "pending");

  await page.unroute("**/selection");
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});

shopTest("a confirm doesn't put back what someone left out unheard", async (shop) => {
  const [mug, bowl, plate] = await shop.addProducts("Mug", "Bowl", "Plate");
  const batch = await shop.stageBatch([mug, bowl, plate].map((id) => priceCall(`call-${id}`, id, "12")));
  const page = await shop.signIn(batch.approvalUrl);
  await setTick(page, "Mug", false);
  await deafen(page);
  await button(page, "Confirm 2 of 3 calls").waitFor();
  await elsewhere(shop, `/batches/${batch.id}/selection`, { leaveOut: [`call-${bowl}`] });
  await button(page, "Confirm 2 of 3 calls").click();
  await sees(page, "Someone has just changed the ticks");
  await button(page, "Confirm 1 of 3 calls").click();
  await sees(page, "1 of 3 calls ran.");
  assert.deepEqual(await shop.column("price"), ["10.00", "10.00", "12.00"]);
});

shopTest("a confirm that the gate refuses for an unheard untick says so, and shows the untick", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const action = await shop.stagePrices(ids, "12");
  const page = await shop.signIn(action.approvalUrl);
  await deafen(page);
  await button(page, "Confirm 2 records").waitFor();
  await elsewhere(shop, `/actions/${action.id}/selection`, { leaveOut: ids.map(String) });
  await button(page, "Confirm 2 records").click();
  await sees(page.getByRole("alert"), "A person left out 2 of the 2 records");
  await setTick(page, "Mug", true);
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});

shopTest("an old card that is staged again keeps the unticks of a later version that came to nothing", async (shop) => {
  const ids = await shop.addProducts("Mug", "Bowl");
  const action = await shop.stagePrices(ids, "12");
  await expire(shop, action);
  const { pendingAction: later } = await elsewhere(shop, `/actions/${action.id}/refresh`);
  await elsewhere(shop, `/actions/${later.id}/selection`, { leaveOut: [String(ids[1])] });
  await expire(shop, later);
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "It was staged again, and that expired.");
  await button(page, "Stage again").click();
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00"]);
});
