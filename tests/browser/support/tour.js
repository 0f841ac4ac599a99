// Walks the inbox through its states, for the accessibility check and for screenshots.

import { UPDATE, VIEW, button, sees } from "./shop.js";

const OLD_TEXT = "A stoneware mug with a matte glaze and a wide handle. Holds 300 ml. Wash by hand only.";
const NEW_TEXT = "A stoneware mug with a speckled glaze and a wide handle. Holds 350 ml. Safe in the dishwasher.";

/** Calls `visit(state, page)` in each state. */
export async function tour(shop, visit) {
  const stranger = await shop.newPage();
  await stranger.goto("/?signInError=link_used");
  await sees(stranger, "Each link works once.");
  await visit("sign-in", stranger);

  const staged = await stageExamples(shop);
  const page = await shop.signIn("/", { features: [VIEW, "ai_assistant.settings.manage"] });
  const stop = async (state, text) => {
    await sees(page, text);
    // A Confirm button is dimmed for its first moments.
    await page.locator("[aria-disabled]").waitFor({ state: "detached" });
    const viewport = page.viewportSize();
    await visit(state, page);
    await page.setViewportSize(viewport);
  };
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

  await page.getByRole("link", { name: "Past" }).click();
  await button(page, "Filter").click();
  await stop("past", "Partly done");
  await page.getByRole("link", { name: "Policies" }).click();
  await stop("policies", "Set override");
}

async function stageExamples(shop) {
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
