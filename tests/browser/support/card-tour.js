// Walks a card through the states that the inbox's tours don't reach.

import { elsewhere, expire, priceCall, reviseAsJson, setTick, stockCall } from "./cards.js";
import { button, sees } from "./shop.js";

export async function afterwards(shop, visit) {
  const ids = await shop.addProducts("Mug", "Bowl", "Plate");
  const action = await shop.stagePrices(ids, 12);
  const page = await shop.signIn(action.approvalUrl);
  const stop = async (state, text) => {
    await sees(page, text);
    await page.locator("[aria-disabled], [aria-busy]").first().waitFor({ state: "detached" });
    await visit(state, page);
  };

  await setTick(page, "Mug", false);
  await setTick(page, "Plate", false);
  await page.getByText("History").click();
  await button(page, "Revise").click();
  await page.keyboard.type("13,50\n");
  await expire(shop, action);
  await stop("draft-expired", "Your draft stages a new action.");
  await elsewhere(shop, `/actions/${action.id}/refresh`);
  await stop("staged-again", "your draft was not sent");

  await button(page, "Open the newer one").click();
  await sees(page, "Refreshed by");
  await reviseAsJson(page, { records: action.input.records.slice(2) });
  await stop("put-back", "Left out earlier");

  const mail = await shop.stage("mail.send", { to: "ada@example.com", text: "Dear Ada,\n\nyour order has shipped." });
  await elsewhere(shop, `/actions/${mail.id}/confirm?waitSeconds=0`);
  await shop.endInDoubt(mail);
  await elsewhere(shop, `/actions/${mail.id}/finding`, { written: false, note: "Not in the outbox" });
  await page.goto(mail.approvalUrl);
  await button(page, "Correct the finding").click();
  await stop("finding", "What did you find?");

  const batch = await shop.stageBatch([{ callId: "a", ...stockCall("Mug", "Bowl") }, priceCall("b", ids[1], 14)]);
  await page.goto(batch.approvalUrl);
  await button(page, "Confirm 2 calls").click();
  await stop("waiting-for-agent", "Approved, waiting for the agent");
}
