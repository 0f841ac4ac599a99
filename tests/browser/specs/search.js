import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { listen } from "../support/servers.js";
import { UPDATE, button, hasRows, rows, sees, shopTest } from "../support/shop.js";
import { stack, until } from "../support/stack.js";

const AUDITOR = { user: "auditor", features: ["ai_assistant.audit"] };
const names = (count, word = "Item") => Array.from({ length: count }, (_, index) => `${word} ${index + 1}`);
const cancel = (shop, { id }) => shop.call(`/actions/${id}/cancel`, {});
const field = (page, label) => page.getByRole("search").getByLabel(label);
const titles = (page) => page.locator(".row-title").allTextContents();

/** Clicks a link, and answers the text that the browser saves as `fileName`. */
async function savedBy(link, fileName) {
  if (stack.browserName === "Firefox") {
    // Playwright has no event for a blob that Firefox saves.
    await link.click();
    const whole = (text) => text.endsWith("\n") && text;
    return until(`${fileName} is saved`, () =>
      readFile(join(stack.downloadsDir, fileName), "utf8").then(whole, () => false),
    );
  }
  const [download] = await Promise.all([link.page().waitForEvent("download"), link.click()]);
  assert.equal(download.suggestedFilename(), fileName);
  return readFile(await download.path(), "utf8");
}

/** Mug's price is confirmed and Bowl's cancelled, in the opposite order to their staging. */
async function endTwo(shop) {
  const [mug, bowl] = await shop.addProducts("Blue Mug", "Bowl");
  const [first, second] = [await shop.stagePrices([mug], "12"), await shop.stagePrices([bowl], "13")];
  await cancel(shop, second);
  await shop.call(`/actions/${first.id}/confirm`, {}, await shop.mintPerson());
  return { mug, bowl };
}

shopTest("an auditor finds who changed a record, and the search survives a reload, a card and Back", async (shop) => {
  const { bowl, mug } = await endTwo(shop);
  const page = await shop.signIn("/past", AUDITOR);
  await sees(page, "2 actions");
  assert.match((await titles(page)).join(), /Mug.*Bowl/);

  await button(page, "Search").click();
  await field(page, "Table").fill("products");
  await field(page, "Record id").fill(`${bowl}`);
  await page.keyboard.press("Enter");
  await page.getByRole("article", { name: "Bowl" }).waitFor();
  await field(page, "Record id").fill(`${mug}`);
  await page.keyboard.press("Enter");
  await sees(rows(page), "approved by requester");
  await sees(page, /^1 action$/);
  const searchUrl = `${stack.url}/past?recordId=${mug}&entityType=products`;
  assert.equal(page.url(), searchUrl);

  await rows(page).getByRole("link").click();
  await page.reload();
  await sees(page, "1 record updated.");
  await hasRows(page, 1);
  assert.equal(await field(page, "Record id").inputValue(), `${mug}`);
  await page.goBack();
  await page.waitForURL(searchUrl);
  await page.goBack();
  await sees(rows(page), "Bowl");
  assert.equal(await field(page, "Record id").inputValue(), `${bowl}`);
  await button(page, "Clear").click();
  await hasRows(page, 2);
  assert.equal(page.url(), `${stack.url}/past`);
});

shopTest("each filter of a link narrows the list, with days in the person's own time zone", async (shop) => {
  await endTwo(shop);
  // One of the two zones is always on another day than UTC.
  const timezoneId = new Date().getUTCHours() < 11 ? "Etc/GMT+12" : "Etc/GMT-14";
  const { resolvedAt } = (await shop.call("/actions?status=confirmed")).actions[0];
  const day = (later) =>
    new Date(Date.parse(resolvedAt) + later * 86_400_000).toLocaleDateString("sv", { timeZone: timezoneId });
  const page = await shop.signIn("/past", { timezoneId });
  const totals = {
    "label=mug+BLUE&userId=requester": 1,
    "status=cancelled&agentId=catalog.assistant": 1,
    [`toolName=${UPDATE}`]: 2,
    "userId=nobody": 0,
    "conversationId=none": 0,
    [`label=mug&from=${day(0)}&to=${day(0)}`]: 1,
    [`from=${day(1)}`]: 0,
  };
  for (const [query, total] of Object.entries(totals)) {
    await page.goto(`/past?${query}`);
    assert.equal(parseInt(await page.locator(".total:not(:empty)").textContent()), total, query);
  }

  await page.goto("/past?from=yesterday");
  assert.match(await page.getByRole("alert").innerText(), /from/i);
  assert.equal(await field(page, "From").inputValue(), "yesterday");
});

shopTest("a batch shows once, even where its calls span pages", async (shop) => {
  const [oldest, ...singles] = await shop.addProducts(...names(25));
  await cancel(shop, await shop.stagePrices([oldest], "12"));
  const inBatch = await shop.addProducts(...names(30, "Cup"));
  const calls = inBatch.map((id) => ({ callId: `${id}`, toolName: UPDATE, input: { id, patch: { price: "9" } } }));
  const batch = await shop.stageBatch(calls, { title: "Spring sale" });
  await shop.call(`/batches/${batch.id}/cancel`, {});
  for (const id of singles) await cancel(shop, await shop.stagePrices([id], "12"));

  const page = await shop.signIn("/past");
  await sees(page, "55 actions, counting each call of a batch");
  await hasRows(page, 25);
  assert.equal((await titles(page)).at(-1), "Spring sale");
  await button(page, "Older").click();
  await hasRows(page, 1);
  assert.match((await titles(page))[0], /“Item 1”/);
  assert.ok(await button(page, "Older").isDisabled());
  await button(page, "Newer").click();
  await hasRows(page, 25);
});

shopTest("a search leaves the open card, and what was typed in it", async (shop) => {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  await shop.stagePrices([bowl], "13");
  const page = await shop.signIn((await shop.stagePrices([mug], "12")).approvalUrl);
  await button(page, "Cancel").click();
  await page.getByLabel("Reason").fill("Not sure yet");
  await button(page, "Search").click();
  await page.keyboard.type("bowl");
  await page.keyboard.press("Enter");
  await hasRows(page, 1);
  assert.equal(await page.getByLabel("Reason").inputValue(), "Not sure yet");
  assert.ok(await field(page, "Words").evaluate((box) => box === document.activeElement));
});

shopTest("an export obeys a search that was only just typed, on the first click", async (shop) => {
  const { bowl } = await endTwo(shop);
  const page = await shop.signIn("/past");
  await button(page, "Search").click();
  await field(page, "Record id").fill(`${bowl}`);
  const exported = async (name, fileName) =>
    (await savedBy(page.getByRole("link", { name }), fileName)).trim().split("\n");

  const lines = await exported("JSON Lines", "countersign-actions.jsonl");
  assert.deepEqual(
    lines.map((line) => JSON.parse(line).targetRecordId),
    [bowl],
  );
  const [, ...csvRows] = await exported("CSV", "countersign-actions.csv");
  assert.deepEqual(
    csvRows.map((row) => row.includes("Bowl")),
    [true],
  );
});

shopTest("an export that is refused or breaks off says so on the page, and saves no file", async (shop) => {
  const page = await shop.signIn("/past?to=soon");
  const downloads = [];
  page.on("download", (download) => downloads.push(download));
  const failure = async () => {
    await page.getByRole("link", { name: "CSV" }).click();
    return page.getByRole("alert").filter({ hasText: "No file was saved." }).innerText();
  };
  assert.match(await failure(), /\bto\b/i);
  assert.equal(page.url(), `${stack.url}/past?to=soon`);

  const halfway = await listen((_, response) => response.write("actionId\r\n", () => response.socket.end()));
  shop.cleanUps.push(halfway.stop);
  await page.goto("/past");
  await page.route("**/export?*", (route) => route.continue({ url: halfway.url }));
  assert.match(await failure(), /broke off/);
  assert.deepEqual(downloads, []);
});
