// Steps that the tests of the cards share.

import { UPDATE, VIEW, button } from "./shop.js";
import { stack, until } from "./stack.js";

export const CREATE = "catalog.create_categories";
export const DELETE = "catalog.delete_products";
export const APPROVER = [VIEW, "finance.approve"];

export function tick(page, name) {
  return page.getByRole("checkbox", { name });
}

/** Changes a tick, and waits until the gate has it. */
export async function setTick(page, name, isTicked) {
  await tick(page, name).waitFor();
  await Promise.all([page.waitForResponse("**/selection"), tick(page, name).setChecked(isTicked)]);
}

/** Lets an action's time run out now. */
export async function expire(shop, { id }) {
  await shop.query("UPDATE ai_pending_actions SET expires_at = now() WHERE id = $1", id);
  await until("the action has expired", async () => (await shop.call(`/actions/${id}`)).status === "expired");
}

/** Calls the API as the requester, as a second tab would. */
export async function elsewhere(shop, path, body = {}) {
  shop.personToken ??= await shop.mintPerson();
  return shop.call(path, body, shop.personToken);
}

/** From its next load on, the page hears of no change that it didn't make. */
export async function deafen(page) {
  await page.route("**/api/ai/events", () => {});
  await page.reload();
}

export function priceCall(callId, id, price) {
  return { callId, toolName: UPDATE, input: { id, patch: { price } } };
}

export function stageCategories(shop, ...names) {
  return shop.stage(CREATE, { records: names.map((name) => ({ values: { name } })) });
}

/** A call of a runtime's tool, with its preview. Each record's id is its name, and its version is 1. */
export function stockCall(...names) {
  const fieldDiff = [{ field: "stock", before: 3, after: 40 }];
  const records = names.map((name) => ({ recordId: name, label: name, fieldDiff, recordVersion: "1" }));
  return { toolName: "stock.set", input: { stock: 40, products: names }, preview: { records } };
}

export function stageStock(shop, ...names) {
  const { toolName, input, preview } = stockCall(...names);
  return shop.stage(toolName, input, { preview });
}

export async function reviseAsJson(page, input) {
  await button(page, "Revise").click();
  await button(page, "Edit as JSON").click();
  await page.getByLabel("Input as JSON").fill(JSON.stringify(input));
  await button(page, "Preview revision").click();
}

/** Shows an action's card in the host's page. */
export async function embed(page, token, pendingActionId, componentId = "mutation-preview-card") {
  await page.goto(stack.hostUrl);
  await page.evaluate(
    async ([url, token, uiPart]) => {
      window.cards = await import(url);
      window.cards.configure({ getToken: () => (window.token ??= token) });
      window.outcomes = [];
      document.addEventListener("countersign-outcome", ({ detail }) => window.outcomes.push(detail));
      window.approvals = [];
      document.addEventListener("countersign-approved", ({ detail }) => window.approvals.push(detail));
      document.body.append((window.card = window.cards.renderUiPart(uiPart)));
    },
    [`${stack.url}/ui/cards.js`, token, { componentId, props: { pendingActionId } }],
  );
}
