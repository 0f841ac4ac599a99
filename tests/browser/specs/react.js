// @countersign/sdk/react: rendered in Node, and hydrated under StrictMode with React's development build.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { render } from "../../../sdk/typescript/test/react/page.ts";
import { elsewhere, priceCall, stockCall } from "../support/cards.js";
import { EXAMPLE } from "../support/chat.js";
import { UPDATE, button, sees, shopTest } from "../support/shop.js";
import { mint, stack, until } from "../support/stack.js";

const FIRST = { conversationId: "chat", callId: "first" };
let bundled;

async function bundle() {
  const { build } = await import(createRequire(join(EXAMPLE, "package.json")).resolve("vite"));
  const entry = fileURLToPath(new URL("../../../sdk/typescript/test/react/page.ts", import.meta.url));
  const [{ output }] = await build({
    configFile: false,
    logLevel: "error",
    define: { "process.env.NODE_ENV": '"development"' },
    build: { write: false, minify: false, lib: { entry, name: "page", formats: ["iife"] } },
  });
  return output[0].code;
}

async function hydrated(shop, page, cards) {
  const props = { url: stack.url, token: await shop.mintPerson(), cards };
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load"))
      shop.pageErrors.push(message.text());
  });
  await page.goto(stack.hostUrl);
  await page.evaluate((html) => (document.body.innerHTML = `<div id="app">${html}</div>`), render(props));
  await sees(page, "No card yet");
  await page.addScriptTag({ content: await (bundled ??= bundle()) });
  await page.evaluate((props) => (window.update = window.page.hydrate(document.getElementById("app"), props)), props);
}

function reads(page, id, text) {
  return until(`#${id} reads "${text}"`, async () => (await page.locator(`#${id}`).textContent()) === text);
}

shopTest("React's card and hooks follow a call from before it is staged, over one stream", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const page = await shop.newPage();
  let streams = 0;
  page.on("request", (request) => request.url().includes("/api/ai/events") && streams++);
  await hydrated(shop, page, [FIRST]);
  await reads(page, "pending", "0");

  const action = await shop.stage(UPDATE, { id, patch: { price: 12 } }, FIRST);
  await reads(page, "action", `${action.id} pending`);
  await reads(page, "pending", "1");
  await button(page, "Confirm").waitFor();
  const input = { id, patch: { price: 13 } };
  const { pendingAction: revised } = await elsewhere(shop, `/actions/${action.id}/revise`, { input });
  await page.getByLabel("I have read the new version").check();
  await page.evaluate(() => window.update({}));
  await button(page, "Confirm").click();

  await reads(page, "action", `${revised.id} confirmed`);
  await reads(page, "pending", "0");
  await reads(page, "heard", "confirmed; events products.updated; followed");
  assert.equal(streams, 1);
});

shopTest("React's cards load once the gate is back, and go with their person", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const batch = await shop.stageBatch([{ callId: "first", ...stockCall("Mug") }, priceCall("second", id, 12)]);
  const page = await shop.newPage();
  await page.route("**/ui/cards.js", (route) => route.abort());
  await hydrated(shop, page, [{ batchId: batch.id }]);
  await sees(page, "the cards didn't load");
  await button(page, "Confirm 2 calls").click();
  await reads(page, "heard", "approved");

  await page.evaluate((actionId) => window.update({ cards: [{ actionId, part: "diff" }] }), batch.actions[1].id);
  await sees(page.locator("field-diff-card"), "12.00");
  const token = await mint("person", "--tenant", "another-shop", "--user", "stranger");
  await page.evaluate((token) => window.update({ token }), token);
  await page.locator("mutation-preview-card").getByRole("alert").waitFor();
  assert.equal(await page.locator("#action").textContent(), "");
});
