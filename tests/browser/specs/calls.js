// What the cards of batches, plans and a runtime's tools say.

import assert from "node:assert/strict";
import { CREATE, priceCall, tick } from "../support/cards.js";
import { CHANGE, addCustomers, columnOf, newInvoice } from "../support/crm.js";
import { UPDATE, button, sees, shopTest } from "../support/shop.js";

const calls = (page) => page.locator(".calls > li");

shopTest("a call that was left out or never ran is no failure, and errors use the card's numbers", async (shop) => {
  const [mug, bowl, plate] = await shop.addProducts("Mug", "Bowl", "Plate");
  const batch = await shop.stageBatch([
    priceCall("toolu_a", mug, "12"),
    priceCall("toolu_b", bowl, "999"),
    priceCall("toolu_c", plate, "12"),
  ]);
  const page = await shop.signIn(batch.approvalUrl);
  await shop.setPrice(mug, 11);
  await button(page, "Confirm 3 calls").click();
  await sees(page, `Call 1: record ${mug} changed since the preview.`);
  await tick(page, "Mug").uncheck();
  await button(page, "Confirm 2 of 3 calls").click();
  await sees(page, "0 of 3 calls ran. Call 2 failed. Call 3 didn't run. Call 1 was left out.");
  assert.deepEqual(await page.locator(".call-heading .badge").allTextContents(), ["Left out", "Failed", "Not run"]);
  await sees(calls(page).last(), "Not run, because call 2 failed.");
  assert.equal(await calls(page).last().locator(".bad").count(), 0);
  assert.doesNotMatch(await page.getByRole("article").innerText(), /toolu/);

  await button(calls(page).nth(1), "Revise").click();
  await page.keyboard.type("99\n");
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["11.00", "99.00", "10.00"]);
});

shopTest("a batch doesn't say that no call ran when one may have, and a mail's text reads as text", async (shop) => {
  const text = 'Dear Ada,\n\n"cc": is no field.\u202E';
  const mail = (to) => ({ callId: to, toolName: "mail.send", input: { text, to } });
  const batch = await shop.stageBatch([mail("ada@example.com"), mail("ben@example.com")]);
  const page = await shop.signIn(batch.approvalUrl);
  assert.equal(await page.locator(".text-block").first().textContent(), text.replace("\u202E", "U+202E"));
  await sees(page, '"to": "ada@example.com"');
  await button(page, "Confirm 2 calls").click();
  await shop.endInDoubt(batch.actions[0]);
  await sees(page, "Call 1 may have run. Call 2 didn't run.");
  assert.doesNotMatch(await page.locator(".outcome").innerText(), /0 of 2/);
  await sees(calls(page).last(), "Not run, because the outcome of call 1 is unknown.");
  await button(calls(page).first(), "Record what you found").waitFor();
});

shopTest("a finished plan shows its new ids, where they were made and where they went", async (shop) => {
  const [mug] = await shop.addProducts("Mug");
  const bindings = [{ pointer: "/patch/category_id", fromCallId: "a", resultPointer: "/recordId" }];
  const steps = [
    { callId: "a", toolName: CREATE, input: { values: { name: "Kitchen" } } },
    { callId: "b", toolName: UPDATE, input: { id: mug, patch: {} }, bindings },
  ];
  const page = await shop.signIn(
    (await shop.stageBatch(steps, { writeGate: "plan-reviewed", title: "Sort" })).approvalUrl,
  );
  await button(page, "Confirm plan").click();
  await sees(page, "2 of 2 calls ran.");
  const [id] = await columnOf(shop, "categories", "id");
  await sees(calls(page).first(), `id ${id}`);
  assert.equal(await calls(page).last().getByRole("insertion").textContent(), id);
});

shopTest("a later delete that has dependents now carries a warning", async (shop) => {
  const [ada, ben] = await addCustomers(shop, "Ada", "Ben");
  await shop.query("INSERT INTO invoice (tenant_id, customer_id, total) VALUES ($1, $2, 5)", shop.tenant, ada);
  const batch = await shop.stageBatch([
    { callId: "a", toolName: CHANGE, input: { sql: newInvoice(ben, "Mug") } },
    { callId: "b", toolName: "crm.delete_customers", input: { id: ada } },
  ]);
  const page = await shop.signIn(batch.approvalUrl);
  assert.match(await calls(page).last().locator(".notice.warn").textContent(), /^Warning: .*invoice/);
});
