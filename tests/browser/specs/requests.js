// The cards of an HTTP API's tools.

import assert from "node:assert/strict";
import { tick } from "../support/cards.js";
import { API_TOKEN, addContact, contactOf, contactSteps, stageContactUpdate } from "../support/contacts-api.js";
import { writesOf } from "../support/contacts-api.js";
import { button, sees, shopTest } from "../support/shop.js";

const request = (page) => page.getByRole("group", { name: "The request" });
const defaults = (page) => page.getByRole("list", { name: "The server's defaults" }).getByRole("listitem");
const calls = (page) => page.locator(".calls > li");

/** Checks that the API got just what the card shows. */
async function assertShown(card, { method, target, headers, body }) {
  assert.equal(await card.locator(".request-line").textContent(), `${method} ${target}`);
  assert.equal(await card.locator(".request-body").textContent(), body);
  const shown = await request(card).getByRole("listitem").allTextContents();
  const names = ["content-type", "if-match", "x-tenant"].filter((name) => name in headers);
  assert.deepEqual(
    shown,
    names.map((name) => `${name}: ${headers[name]}`),
  );
}

shopTest("an API's update shows its diff, its exact request and no credential, and can be undone", async (shop) => {
  const contact = addContact(shop);
  const page = await shop.signIn((await stageContactUpdate(shop, contact)).approvalUrl);
  await sees(page, `PATCH /contacts/${contact.id}`);
  await sees(page, "The request carries If-Match");
  assert.deepEqual(await page.getByRole("deletion").allTextContents(), ["ada@example.com", "silver"]);
  assert.deepEqual(await defaults(page).allTextContents(), ["/query/notify true"]);
  assert.deepEqual(writesOf(shop), []);

  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  await page.getByText("Headers and body").click();
  await assertShown(page, writesOf(shop)[0]);
  assert.ok(!(await page.getByRole("article").textContent()).includes(API_TOKEN));

  await button(page, "Undo").click();
  await sees(page, "An undo, staged by requester");
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual([contact.email, contact.tier, writesOf(shop).length], ["ada@example.com", "silver", 2]);
});

shopTest("an API's refusal shows as text, Revise mends it, and a changed record is refreshed", async (shop) => {
  const contact = addContact(shop);
  const action = await shop.stage("contacts.update", { path: { id: contact.id }, body: { email: "ada" } });
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Confirm").click();
  await sees(page, /The API answered 422.*<b>That<\/b> is not an address/);
  await page.getByText("The API's answer").click();
  await sees(page, '"status": 422');
  assert.equal(await button(page, "Undo").count(), 0);

  await button(page, "Revise").click();
  await page.keyboard.type("ada@example.org\n");
  await sees(page, "Revised by requester");
  contact.email = "byron@example.com";
  await button(page, "Confirm").click();
  await button(page, "Refresh").click();
  await sees(page.getByRole("deletion"), "byron@example.com");
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual([contact.email, writesOf(shop).length], ["ada@example.org", 2]);
});

shopTest("a request with no record shows whole, with the server's defaults as text, and counts none", async (shop) => {
  const input = { query: { tag: "a&b <c>" }, body: { to: "list@example.com", text: "Dear all,\n\nhello." } };
  const page = await shop.signIn((await shop.stage("contacts.send_message", input)).approvalUrl);
  await sees(page.locator(".request-body"), "to=list%40example.com");
  await sees(page.locator(".text-block"), "Dear all,");
  assert.deepEqual((await defaults(page).allTextContents()).sort(), [
    "/body/signature <i>Sales</i>U+202E",
    "/body/template 9007199254740993",
  ]);

  await button(page, "Revise").click();
  await page.getByLabel("body › to").fill("team@example.com");
  await page.keyboard.press("Enter");
  await sees(page, "Revised by requester");
  await button(page, "Confirm").click();
  await sees(page, "The API accepted the request.");
  assert.doesNotMatch(await page.locator(".outcome").innerText(), /record/);
  await assertShown(page, writesOf(shop)[0]);
  assert.deepEqual([...new URLSearchParams(writesOf(shop)[0].body).keys()].sort(), ["text", "to"]);
});

shopTest("a request of unknown effect shows the record as it is, and claims no change", async (shop) => {
  const contact = addContact(shop);
  const input = { path: { id: contact.id }, body: { reason: "<u>Left</u>\u202E" } };
  const page = await shop.signIn((await shop.stage("contacts.archive", input)).approvalUrl);
  await sees(page.locator(".request-body"), '{"reason":"<u>Left</u>U+202E"}');
  assert.deepEqual(await page.getByRole("columnheader").allTextContents(), ["Field", "Before the request"]);
  assert.equal(await page.getByRole("article").locator("ins, del, u").count(), 0);
  await button(page, "Confirm").click();
  await sees(page, "The API accepted the request.");
  assert.equal(contact.archived, true);
  assert.equal(await button(page, "Undo").count(), 0);
});

shopTest("a batch shows each request, what a PUT clears and what a DELETE takes", async (shop) => {
  const [ada, ben] = [addContact(shop), addContact(shop, { name: "Ben Okri" })];
  const batch = await shop.stageBatch([
    { callId: "a", toolName: "contacts.replace", input: { path: { id: ada.id }, body: { name: "Ada King" } } },
    { callId: "b", toolName: "contacts.delete", input: { path: { id: ben.id } } },
  ]);
  const page = await shop.signIn(batch.approvalUrl);
  await sees(calls(page).first(), `PUT /contacts/${ada.id}`);
  await sees(calls(page).first().getByRole("row", { name: "email" }), "null");
  await sees(calls(page).first().getByRole("row", { name: "tier" }), "the server's default");
  await sees(calls(page).last(), `DELETE /contacts/${ben.id}`);
  await sees(calls(page).last().getByRole("deletion"), "Ben Okri");
  await tick(page, "Ben Okri").check();
  await button(page, "Confirm 2 calls, with deletes").click();
  await sees(page, "2 of 2 calls ran.");
  assert.deepEqual([ada.name, ada.email, contactOf(shop, ben.id)], ["Ada King", null, undefined]);
});

shopTest("a PUT to a path that had nothing says that it created the record", async (shop) => {
  const action = await shop.stage("contacts.replace", { path: { id: "new" }, body: { name: "Ada" } });
  const page = await shop.signIn(action.approvalUrl);
  await button(page, "Confirm").click();
  await sees(page, "1 record created.");
  assert.equal(contactOf(shop, "new").name, "Ada");
});

shopTest("a plan's request says where its id will come from, and then which it was", async (shop) => {
  const plan = await shop.stageBatch(contactSteps(), { writeGate: "plan-reviewed", title: "Add Ben" });
  const page = await shop.signIn(plan.approvalUrl);
  await sees(calls(page).last(), "PATCH /contacts/{id}");
  await sees(calls(page).last(), "The id from step 1");
  await button(page, "Confirm plan").click();
  await sees(page, "2 of 2 calls ran.");
  const id = await calls(page).last().getByRole("insertion").textContent();
  assert.deepEqual([writesOf(shop)[1].target, contactOf(shop, id).tier], [`/contacts/${id}`, "gold"]);
});
