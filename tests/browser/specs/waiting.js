import assert from "node:assert/strict";
import { UPDATE, button, newTab, sees, setHidden, shopTest } from "../support/shop.js";
import { until } from "../support/stack.js";

const hasTitle = (page, title) => until(`the title is ${title}`, async () => (await page.title()) === title);

/** Stands in for the desktop, which a headless browser doesn't have. The person gives `answer` when asked. */
function recordNotifications(answer) {
  window.raised = [];
  window.Notification = class {
    static get permission() {
      return sessionStorage.permission ?? "default";
    }
    static requestPermission = async () => (sessionStorage.permission = answer);
    constructor(title, options) {
      window.raised.push(Object.assign(this, { title, ...options }));
    }
    close() {}
  };
}

async function withDesktop(shop, answer) {
  const page = await shop.newPage();
  await page.addInitScript(recordNotifications, answer);
  await page.goto(await shop.linkFor("requester"));
  await sees(page, /^Live$/);
  return page;
}

shopTest("the title counts what is pending, a batch once, whatever the page, and in hidden tabs", async (shop) => {
  const [mug, ...others] = await shop.addProducts("Mug", "Bowl", "Plate");
  const action = await shop.stagePrices([mug], "12");
  const first = await shop.signIn("/past?label=nothing");
  const second = await newTab(first, "/policies");
  await hasTitle(first, "(1) Past · Countersign");
  await hasTitle(second, "(1) Policies · Countersign");
  for (const tab of [first, second]) await setHidden(tab, true);

  const calls = others.map((id) => ({ callId: `${id}`, toolName: UPDATE, input: { id, patch: { price: "9" } } }));
  const batch = await shop.stageBatch(calls);
  await hasTitle(first, "(2) Past · Countersign");
  await hasTitle(second, "(2) Policies · Countersign");

  await first.close();
  await shop.call(`/actions/${action.id}/cancel`, {});
  await shop.call(`/batches/${batch.id}/cancel`, {});
  await hasTitle(second, "Policies · Countersign");
  assert.equal(await second.getByRole("alert").count(), 0);
});

shopTest("a notification comes only once asked for, names no value, and opens its action", async (shop) => {
  const [mug, bowl, plate, cup] = await shop.addProducts("Mug", "Bowl", "Plate", "Cup");
  const page = await withDesktop(shop, "granted");
  const raised = () => page.evaluate(() => window.raised.map(({ title, body }) => `${title}: ${body}`));
  await setHidden(page, true);
  await shop.stagePrices([mug], "12");
  await hasTitle(page, "(1) Pending · Countersign");
  assert.deepEqual(await raised(), []);

  await button(page, "Notify me").click();
  await page.getByRole("button", { name: "Notify me", pressed: true }).waitFor();
  await page.reload();
  await hasTitle(page, "(1) Pending · Countersign");
  assert.equal(await button(page, "Notify me").getAttribute("aria-pressed"), "true");
  await setHidden(page, true);
  // The requester may not approve this one.
  await shop.stagePrices([plate], "14", "finance.set_prices");
  const action = await shop.stagePrices([bowl], "13");
  await hasTitle(page, "(3) Pending · Countersign");
  assert.deepEqual(await raised(), [`An action needs your decision: catalog.assistant: ${UPDATE}`]);
  await page.evaluate(() => window.raised[0].onclick());
  await page.getByRole("article", { name: "Bowl" }).waitFor();
  assert.equal(page.url(), action.approvalUrl);

  await button(page, "Notify me").click();
  await shop.stagePrices([cup], "15");
  await hasTitle(page, "(4) Pending · Countersign");
  assert.equal((await raised()).length, 1);
});

shopTest("a browser that blocks notifications is named as the reason", async (shop) => {
  const page = await withDesktop(shop, "denied");
  await button(page, "Notify me").click();
  await sees(page, "This browser blocks notifications");
  assert.equal(await button(page, "Notify me").getAttribute("aria-pressed"), "false");
});
