import assert from "node:assert/strict";
import { button, newTab, rows, sees, setHidden, shopTest } from "../support/shop.js";

shopTest("a second tab follows live, over one connection", async (shop) => {
  const first = await shop.signIn("/");
  const second = await first.context().newPage();
  await second.addInitScript(() => {
    const realFetch = fetch;
    window.streams = [];
    window.fetch = (url, init) => {
      if (String(url).endsWith("/api/ai/events")) window.streams.push({ cache: init.cache });
      return realFetch(url, init);
    };
  });
  await second.goto("/");
  await sees(second, "Nothing is waiting");
  await sees(second, /^Live$/);

  await shop.stagePrices(await shop.addProducts("Mug"), "12");
  for (const page of [first, second]) await rows(page).getByText("Mug").click();
  await button(first, "Confirm").click();
  await sees(second, "1 record updated.");
  await sees(second, "Nothing is waiting");
  // Firefox's cache would hold a second tab's stream back for 20 seconds.
  assert.deepEqual(await second.evaluate(() => window.streams), [{ cache: "no-store" }]);
});

shopTest("a hidden tab lets go, and catches up from its cursor even if the first reconnect fails", async (shop) => {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  const action = await shop.stagePrices([mug], "12");
  // The first tab is the one that stays connected while hidden.
  const page = await newTab(await shop.signIn("/policies"), action.approvalUrl);
  await sees(page, /^Live$/);
  await button(page, "Confirm").click({ trial: true });
  await Promise.all([page.waitForEvent("requestfailed"), setHidden(page, true)]);

  await shop.call(`/actions/${action.id}/cancel`, { reason: "Asked by mistake" });
  await shop.stagePrices([bowl], "13");
  await page.context().setOffline(true);
  await setHidden(page, false);
  await sees(page, "Reconnecting…");
  const reconnect = page.waitForResponse("**/api/ai/events");
  await page.context().setOffline(false);

  assert.ok((await reconnect).request().headers()["last-event-id"]);
  await sees(page, "Asked by mistake");
  await rows(page).getByText("Bowl").waitFor();
});

shopTest("live updates leave Confirm in place, and keep ticks and typed text", async (shop) => {
  const [mug, bowl, plate] = await shop.addProducts("Mug", "Bowl", "Plate");
  await shop.stagePrices([mug, bowl], "12");
  const page = await shop.signIn("/");
  await page.getByRole("checkbox", { name: "Bowl" }).uncheck();
  const confirm = button(page, "Confirm 1 of 2 records");
  const place = await confirm.boundingBox();
  await shop.stagePrices([plate], "13");
  await rows(page).getByText("Plate").waitFor();
  assert.deepEqual(await confirm.boundingBox(), place);

  await button(page, "Cancel").click();
  await page.getByLabel("Reason").fill("Not sure yet");
  await shop.setPrice(mug, 11);
  await shop.stagePrices([mug, bowl], "12");
  await sees(page, "A newer version has replaced");
  assert.equal(await page.getByLabel("Reason").inputValue(), "Not sure yet");

  await button(page, "Back").click();
  assert.equal(await confirm.evaluate((element) => element.disabled), true);
  await page.getByLabel("I have read the new version").check();
  await confirm.click();
  await sees(page, "1 of 2 records updated.");
  assert.deepEqual(await shop.column("price"), ["12.00", "10.00", "10.00"]);
});

shopTest("a click on a row counts even if the list changes during it", async (shop) => {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  const older = await shop.stagePrices([mug], "12");
  const newer = await shop.stagePrices([bowl], "13");
  const page = await shop.signIn(older.approvalUrl);
  await rows(page).getByText("Bowl").hover();
  await page.mouse.down();
  await shop.call(`/actions/${older.id}/cancel`, {});
  await rows(page).getByText("Mug").waitFor({ state: "detached" });
  await page.mouse.up();
  await page.waitForURL(newer.approvalUrl);
});

shopTest("a card hears of a change to a successor that it is still loading", async (shop) => {
  const ids = await shop.addProducts("Mug");
  const action = await shop.stagePrices(ids, "12");
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, /^Live$/);
  await sees(page, "12.00");
  const isSuccessor = ({ pathname }) => /^\/api\/ai\/actions\/[^/]+$/.test(pathname) && !pathname.endsWith(action.id);
  const answerLate = async (route) => {
    const response = await route.fetch();
    await rows(page).getByText("Mug").waitFor();
    await shop.call(`/actions/${(await response.json()).id}/cancel`, { reason: "Asked by mistake" });
    await sees(page, "Nothing is waiting");
    await route.fulfill({ response });
  };
  await page.route(isSuccessor, answerLate, { times: 1 });
  await shop.setPrice(ids[0], 11);
  await shop.stagePrices(ids, "12");
  await sees(page, "Asked by mistake");
});

shopTest("a confirm whose answer is lost still shows its outcome", async (shop) => {
  const page = await shop.signIn((await shop.stagePrices(await shop.addProducts("Mug"), "12")).approvalUrl);
  await page.evaluate(() => {
    const realFetch = fetch;
    window.fetch = async (url, init) => {
      const response = await realFetch(url, init);
      if (!url.includes("/confirm")) return response;
      window.wasLost = true;
      throw new TypeError("the connection broke");
    };
  });
  await button(page, "Confirm").click();
  await page.waitForFunction(() => window.wasLost);
  await sees(page, "1 record updated.");
  assert.equal(await page.getByRole("alert").count(), 0);
  assert.deepEqual(await shop.column("price"), ["12.00"]);
});
