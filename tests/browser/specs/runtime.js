// The cards of tools that the agent's own process runs.

import assert from "node:assert/strict";
import { elsewhere, embed, expire, priceCall, setTick, stageStock, stockCall, tick } from "../support/cards.js";
import { button, sees, shopTest } from "../support/shop.js";
import { until } from "../support/stack.js";

const WAITING = "Approved, waiting for the agent";

function heard(page) {
  return until("the host hears of an approval", () => page.evaluate(() => window.approvals[0] && window.approvals));
}

async function claim(shop, { id }, byRecord) {
  const versions = Object.entries(byRecord).map(([recordId, version]) => ({ recordId, version }));
  await shop.call(`/actions/${id}/wait?untilClaimable=true`);
  return shop.call(`/actions/${id}/claim`, { claimId: "one", versions });
}

function report(shop, { id }) {
  return shop.call(`/actions/${id}/report`, { claimId: "one", output: "done" });
}

shopTest("the host hears once of an approval from elsewhere, and again on a new load", async (shop) => {
  const action = await stageStock(shop, "Mug");
  const [page, token] = [await shop.newPage(), await shop.mintPerson()];
  await embed(page, token, action.id);
  await page.getByRole("heading", { name: "Set the stock" }).waitFor();
  assert.deepEqual(await page.evaluate(() => window.approvals), []);
  await elsewhere(shop, `/actions/${action.id}/confirm?waitSeconds=0`);
  await sees(page, WAITING);
  assert.deepEqual(await heard(page), [{ pendingActionId: action.id }]);

  await embed(page, token, action.id);
  await heard(page);
  await claim(shop, action, { Mug: "1" });
  await sees(page, "The agent's runtime has yet to report.");
  await report(shop, action);
  await sees(page, "The tool ran.");
  assert.deepEqual(await heard(page), [{ pendingActionId: action.id }]);
});

shopTest("a batch with a runtime's call waits for the agent, and its confirm doesn't", async (shop) => {
  const [mug] = await shop.addProducts("Mug");
  const batch = await shop.stageBatch([{ callId: "a", ...stockCall("Mug") }, priceCall("b", mug, 12)]);
  const page = await shop.newPage();
  await embed(page, await shop.mintPerson(), batch.actions[0].id);
  await Promise.all([page.waitForRequest("**/confirm?waitSeconds=0"), button(page, "Confirm 2 calls").click()]);
  await sees(page, WAITING);
  await sees(page, "Waits its turn");
  await claim(shop, batch.actions[0], { Mug: "1" });
  await report(shop, batch.actions[0]);
  await sees(page, "2 of 2 calls ran.");
  assert.deepEqual(await heard(page), [{ batchId: batch.id }]);
});

shopTest("a runtime's action keeps its diff and its ticks through Revise", async (shop) => {
  const action = await stageStock(shop, "Mug", "Bowl");
  const page = await shop.signIn(action.approvalUrl);
  await setTick(page, "Bowl", false);
  await button(page, "Revise").click();
  await page.getByRole("textbox", { name: "stock" }).fill("70");
  await button(page, "Preview revision").click();
  await sees(page, "Revised by");
  await page.getByRole("row", { name: "Mug" }).getByRole("insertion").getByText("70").waitFor();
  assert.equal(await tick(page, "Bowl").isChecked(), false);
  await button(page, "Confirm 1 of 2 records").click();
  await sees(page, WAITING);

  const revised = { id: (await shop.call(`/actions/${action.id}`)).supersededBy };
  assert.deepEqual((await claim(shop, revised, { Mug: "1", Bowl: "1" })).recordIds, ["Mug"]);
  await report(shop, revised);
  await sees(page, "The tool ran on 1 of 2 records. 1 left out by an approver.");
});

shopTest("an action that no agent picked up can be staged again", async (shop) => {
  const action = await shop.stage("stock.rush", { order: 7 });
  await elsewhere(shop, `/actions/${action.id}/confirm?waitSeconds=0`);
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "The agent didn't pick this up in time, so nothing was written.");
  await button(page, "Stage again").click();
  await sees(page, "Refreshed by");
  assert.equal(await button(page, "Confirm").count(), 1);
});

shopTest("an expired card tells its host when what was staged from it is approved", async (shop) => {
  const action = await stageStock(shop, "Mug");
  await expire(shop, action);
  const page = await shop.newPage();
  await embed(page, await shop.mintPerson(), action.id);
  await button(page, "Stage again").waitFor();
  const { pendingAction } = await elsewhere(shop, `/actions/${action.id}/refresh`);
  await elsewhere(shop, `/actions/${pendingAction.id}/confirm?waitSeconds=0`);
  assert.deepEqual(await heard(page), [{ pendingActionId: pendingAction.id }]);
});

shopTest("a runtime's action that went stale offers nothing that would go stale again", async (shop) => {
  const action = await stageStock(shop, "Mug");
  await elsewhere(shop, `/actions/${action.id}/confirm?waitSeconds=0`);
  await claim(shop, action, { Mug: "2" });
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "Have the agent ask again, for a new preview.");
  assert.equal(await page.getByRole("button", { name: /Refresh|Revise|Stage again/ }).count(), 0);
});
