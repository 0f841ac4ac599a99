// Walks the inbox through its states, for the accessibility check and for screenshots.

import { afterwards } from "./card-tour.js";
import { addContact, contactSteps, stageContactUpdate } from "./contacts-api.js";
import { CHANGE, addCustomers, customerNames, newInvoice, stageChange, stageMerge } from "./crm.js";
import { UPDATE, VIEW, button, sees } from "./shop.js";

const OLD_TEXT = "A stoneware mug with a matte glaze and a wide handle. Holds 300 ml. Wash by hand only.";
const NEW_TEXT = "A stoneware mug with a speckled glaze and a wide handle. Holds 350 ml. Safe in the dishwasher.";

/** Each takes a shop, and calls `visit(state, page)` in each of its states. */
export const TOURS = { everyday, troubled, files, requests, changes, afterwards };

function stopper(page, visit) {
  return async (state, text) => {
    await sees(page, text);
    // A Confirm button is dimmed for its first moments.
    await page.locator("[aria-disabled]").waitFor({ state: "detached" });
    const viewport = page.viewportSize();
    await visit(state, page);
    await page.setViewportSize(viewport);
  };
}

async function everyday(shop, visit) {
  const stranger = await shop.newPage();
  await stranger.goto("/?signInError=link_used");
  await sees(stranger, "Each link works once.");
  await visit("sign-in", stranger);

  const staged = await stageExamples(shop);
  const page = await shop.signIn("/", { features: [VIEW, "ai_assistant.settings.manage"] });
  const stop = stopper(page, visit);
  const open = (proposal) => page.locator(`a[data-id="${proposal.id}"]`).click();

  await stop("pending", "speckled");
  await button(page, "Revise").click();
  await stop("revise", "Edit as JSON");

  await open(staged.prices);
  await page.getByRole("checkbox", { name: "Espresso cup" }).uncheck();
  await stop("records", "Confirm 3 of 4 records");
  await shop.setPrice(staged.prices.records[2].recordId, 11);
  await button(page, "Confirm 3 of 4 records").click();
  await sees(page, "Partly done");
  await page.getByText("History").click();
  await stop("mixed-outcome", "Started");

  await open(staged.plan);
  await stop("plan", "A plan runs whole.");
  await open(staged.mail);
  await button(page, "Cancel").click();
  await stop("runtime-cancel", "The runtime's word.");
  await open(staged.governed);
  await stop("approval-rule", "someone else must approve");

  // On a phone, the list shows only while no card is open.
  const wide = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto("/");
  await stop("list", "0 of 2 approvals");
  await page.setViewportSize(wide);

  await page.getByRole("link", { name: "Past" }).click();
  await button(page, "Search").click();
  await stop("past", "Partly done");
  await page.getByRole("link", { name: "Policies" }).click();
  await page.getByLabel("Notes").fill("Until the audit is over");
  await button(page, "Set override").click();
  await page.getByText("History").click();
  const change = { mutationPolicy: "read-only", notes: "Prices went wrong on Monday" };
  await sees(page, "requester set confirm-required");
  await shop.setPolicy("other-admin", change);
  await stop("policies", "other-admin set read-only");

  await page.context().request.get(await shop.linkFor("colleague"));
  await stop("person-changed", "Continue as colleague");
}

async function troubled(shop, visit) {
  const page = await shop.signIn("/");
  const stop = stopper(page, visit);
  const open = async (staging) => page.goto((await staging).approvalUrl);
  await stop("empty", "Nothing is waiting");

  const [mug, bowl, plate, ...rest] = await shop.addProducts(...Array.from({ length: 40 }, (_, n) => `Item ${n + 1}`));
  await open(shop.stagePrices(rest, "12"));
  await stop("many-records", "1–25 of 37");

  const patch = {
    name: "<b>Mug</b>  \u202Egpj.exe\t\n",
    description: "long ".repeat(900),
    details: { tags: ["", null] },
  };
  await open(shop.stage(UPDATE, { id: mug, patch }));
  await shop.setPrice(mug, 11);
  await button(page, "Confirm").click();
  await stop("hostile-stale", "Nothing was written.");
  await shop.stage(UPDATE, { id: mug, patch });
  await stop("replaced", "I have read the new version");

  const calls = [
    { callId: "a", toolName: UPDATE, input: { id: bowl, patch: { price: "12" } } },
    { callId: "b", toolName: UPDATE, input: { id: plate, patch: { price: "999" } } },
    { callId: "c", toolName: "catalog.delete_products", input: { id: mug } },
  ];
  await open(shop.stageBatch(calls));
  await button(page, "Confirm 2 of 3 calls").click();
  await stop("batch-outcome", "1 of 3 calls ran.");

  const stageMail = (callId) => shop.stage("mail.send", { to: "list@example.com" }, { conversationId: "mail", callId });
  const mail = await stageMail("first");
  await open(mail);
  await button(page, "Confirm").click();
  await stop("waiting-for-agent", "Approved, waiting for the agent");
  await shop.call(`/actions/${mail.id}/claim`, { claimId: "one" });
  await stop("running", "has yet to report");
  const error = { code: "outcome_unknown", message: "the mail server timed out" };
  await shop.call(`/actions/${mail.id}/report`, { claimId: "one", error });
  await stop("outcome-unknown", "may or may not");
  await open(stageMail("second"));
  await button(page, "Cancel").click();
  await page.getByLabel("Reason").fill("The first one did arrive.");
  await button(page, "Cancel it").click();
  await stop("repeat-cancelled", "Cancelled by");
  await open(shop.stagePrices([bowl], "5", "catalog.flash_sale"));
  await stop("expired", "Nobody decided in time");
}

async function files(shop, visit) {
  const settings = (port) => `[server]\n  port = ${port}\n  host = "localhost"\n\n[log]\n  level = "info"\n`;
  const path = await shop.addFile("settings.toml", settings(80));
  const page = await shop.signIn((await shop.stage("files.write", { path, content: settings(8080) })).approvalUrl);
  const stop = stopper(page, visit);
  await stop("file-write", "8080");
  await page.goto(
    (await shop.stage("files.edit", { path, edits: [{ oldText: "info", newText: "warn" }] })).approvalUrl,
  );
  await stop("file-context", "Shown for context");
}

async function requests(shop, visit) {
  const page = await shop.signIn((await stageContactUpdate(shop)).approvalUrl);
  const stop = stopper(page, visit);
  await page.getByText("Headers and body").click();
  await stop("http-update", "if-match");

  const { id } = addContact(shop);
  const body = { to: "nobody", text: `Dear Ada,\n\n${"unbroken".repeat(30)}` };
  const calls = [
    { callId: "c", toolName: "contacts.archive", input: { path: { id }, body: { reason: "Left the company" } } },
    { callId: "d", toolName: "contacts.send_message", input: { body } },
  ];
  const plan = await shop.stageBatch([...contactSteps(), ...calls], { writeGate: "plan-reviewed", title: "Hand over" });
  await page.goto(plan.approvalUrl);
  await button(page, "Confirm plan").click();
  await stop("http-plan", "Step 4 failed.");
}

async function changes(shop, visit) {
  const page = await shop.signIn((await stageMerge(shop)).approvalUrl);
  const stop = stopper(page, visit);
  const open = async (staging) => page.goto((await staging).approvalUrl);
  await stop("change-merge", "Cascade from customer");
  await button(page, "Revise").click();
  await stop("change-revise", "Edit as JSON");

  const [first] = await addCustomers(shop, ...customerNames(150));
  await open(stageChange(shop, "UPDATE customer SET tier = CASE WHEN id % 10 = 0 THEN name ELSE 'platinum' END"));
  await button(page, "List them").click();
  await page.locator(".names").getByRole("checkbox").first().uncheck();
  await stop("change-whole-table", "Updates every row of customer");

  await open(stageChange(shop, newInvoice(first, "Mug", "Bowl")));
  await button(page, "Confirm").click();
  await stop("change-new-keys", "New keys");

  const calls = [
    { callId: "a", toolName: CHANGE, input: { sql: "DELETE FROM invoice", reason: "unbroken".repeat(30) } },
    { callId: "b", toolName: CHANGE, input: { sql: newInvoice(first, "Sold out") } },
  ];
  await open(shop.stageBatch(calls));
  await button(page, "Confirm 1 of 2 calls").click();
  await stop("change-batch-failed", "Nothing was written.");
}

export async function stageExamples(shop) {
  const [mug, teapot, tray, apron, ...cups] = await shop.addProducts(
    ...["Stoneware mug", "Cast-iron teapot", "Oak tray", "Linen apron"],
    ...["Latte glass", "Espresso cup", "Tea bowl", "Travel cup"],
  );
  const addCategory = "INSERT INTO categories (tenant_id, name) VALUES ($1, 'Kitchen'), ($1, 'Tableware') RETURNING id";
  const [kitchen, tableware] = await shop.query(addCategory, shop.tenant);
  await shop.query("UPDATE products SET description = $2, category_id = $3 WHERE id = $1", mug, OLD_TEXT, kitchen.id);

  const bindings = [{ pointer: "/patch/category_id", fromCallId: "a", resultPointer: "/recordId" }];
  const steps = [
    { callId: "a", toolName: "catalog.create_categories", input: { values: { name: "Tea" } } },
    { callId: "b", toolName: UPDATE, input: { id: teapot, patch: {} }, bindings },
    { callId: "c", toolName: "catalog.delete_products", input: { id: tray } },
  ];
  const patch = { price: "12.5", description: NEW_TEXT, category_id: tableware.id };
  return {
    mail: await shop.stage("mail.send", { to: "list@example.com", subject: "Spring \u202Esale\u200B" }),
    governed: await shop.stagePrices([apron], "34", "finance.set_prices"),
    plan: await shop.stageBatch(steps, { writeGate: "plan-reviewed", title: "Set up the tea range" }),
    prices: await shop.stagePrices(cups, "8.5"),
    edit: await shop.stage(UPDATE, { id: mug, patch }),
  };
}
