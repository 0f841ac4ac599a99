import assert from "node:assert/strict";
import { deafen, elsewhere, embed, expire } from "../support/cards.js";
import { UPDATE, button, sees, shopTest } from "../support/shop.js";

async function openRevise(shop, patch) {
  const [id] = await shop.addProducts("Mug");
  const action = await shop.stage(UPDATE, { id, patch });
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Revise").click();
  return { id, action, page };
}

async function confirmRevision(page) {
  await sees(page, "Revised by requester");
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
}

for (const price of [12.5, "12.5"]) {
  shopTest(
    `revise starts in the value, says by a ${typeof price} that 13,50 won't do, and Enter submits`,
    async (shop) => {
      const { page } = await openRevise(shop, { price });
      await page.keyboard.type("13,50\n");
      const box = page.getByLabel("price");
      await sees(box.locator("../..").getByRole("alert"), "with a point and no commas");
      assert.equal(await box.getAttribute("aria-invalid"), "true");
      assert.equal(await box.inputValue(), "13,50");

      await page.keyboard.press("Control+A");
      await page.keyboard.type("13.50\n");
      await confirmRevision(page);
      assert.deepEqual(await shop.column("price"), ["13.50"]);
    },
  );
}

shopTest("Enter adds a line to a text that has several, and Ctrl+Enter submits it", async (shop) => {
  const { page } = await openRevise(shop, { description: "Blue\nLarge" });
  await page.keyboard.press("Control+End");
  await page.keyboard.type("\nNew");
  await page.keyboard.press("Control+Enter");
  await confirmRevision(page);
  assert.deepEqual(await shop.column("description"), ["Blue\nLarge\nNew"]);
});

shopTest("many values are still fields, in pages, and a refusal turns to its own", async (shop) => {
  const ids = await shop.addProducts(...Array.from({ length: 101 }, (_, n) => `Item ${n + 1}`));
  const records = ids.map((id) => ({ id, patch: { price: "12" } }));
  const page = await shop.signIn((await shop.stage(UPDATE, { records })).approvalUrl);
  await button(page, "Revise").click();
  const pager = page.getByRole("group", { name: "Pages of values" });
  await page.getByLabel("#30 › patch › price").fill("30");
  await button(pager, "Next").click();
  const last = page.getByLabel("#101 › patch › price");
  await last.fill("dear");
  await button(pager, "Previous").click();
  await button(page, "Preview revision").click();
  await sees(last.locator("../.."), "/records/100/patch/price");
  await last.fill("101");
  await last.press("Enter");
  await sees(page, "Revised by requester");
  await button(page, "Confirm 101 records").click();
  await sees(page, "101 records updated.");
  const prices = await shop.column("price");
  assert.deepEqual([prices[0], prices[29], prices[100]], ["12.00", "30.00", "101.00"]);
});

shopTest("a draft survives a refresh by someone else, and an expiry", async (shop) => {
  const { id, action, page } = await openRevise(shop, { price: "100" });
  await page.getByLabel("price").fill("80");
  await shop.setPrice(id, 11);
  const { pendingAction } = await elsewhere(shop, `/actions/${action.id}/refresh`);
  await sees(page, "Refreshed by requester");
  await expire(shop, pendingAction);
  await sees(page, "This has expired. Your draft stages a new action.");
  await page.keyboard.press("Enter");
  await confirmRevision(page);
  assert.deepEqual(await shop.column("price"), ["80.00"]);
});

for (const isLive of [true, false]) {
  shopTest(`an old draft can't replace a newer revision, ${isLive ? "heard of" : "unheard of"}`, async (shop) => {
    const { id, action, page } = await openRevise(shop, { name: "Cup", price: "100" });
    if (!isLive) await deafen(page).then(() => button(page, "Revise").click());
    await page.getByLabel("patch › name").fill("Beaker");
    await elsewhere(shop, `/actions/${action.id}/revise`, { input: { id, patch: { name: "Cup", price: "80" } } });
    if (!isLive) await button(page, "Preview revision").click();
    await sees(page, "your draft was not sent");
    await sees(page, "Beaker");
    assert.equal(await button(page, "Preview revision").count(), 0);

    await button(page, "Revise").click();
    assert.equal(await page.getByLabel("price").inputValue(), "80");
    assert.equal(await page.getByLabel("patch › name").inputValue(), "Cup");
  });
}

shopTest("a failed action can be revised, from the result card too", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "999");
  await elsewhere(shop, `/actions/${action.id}/confirm`);
  const host = await shop.newPage();
  await embed(host, shop.personToken, action.id, "mutation-result-card");
  await button(host, "Revise").click();
  assert.equal(await host.getByLabel("price").inputValue(), "999");

  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Revise").click();
  await page.keyboard.type("99\n");
  await confirmRevision(page);
  assert.deepEqual(await shop.column("price"), ["99.00"]);
  await sees(host, "It was staged again, and that has run.");
  assert.equal(await host.locator("mutation-result-card").getByRole("button").count(), 0);
});
