// examples/chat. The tests take turns, since one of them stops the server that they share.

import assert from "node:assert/strict";
import { after, before, describe } from "node:test";
import { ChatExample } from "../support/chat.js";
import { button, sees, shopTest } from "../support/shop.js";
import { until } from "../support/stack.js";

const chat = new ChatExample();

async function signIn(page, token) {
  await page.getByLabel("Your token").fill(token);
  await button(page, "Sign in").click();
}

async function open(shop) {
  const [id, token, page] = await Promise.all([
    chat.addMug(shop.tenant),
    chat.token("person", shop.tenant),
    shop.newPage({ viewport: { width: 1100, height: 1200 } }),
  ]);
  await page.goto(chat.url);
  await signIn(page, token);
  await shows(page, "10.00", 3);
  return { id, token, page };
}

async function ask(page, text) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await button(page, "Send").click();
}

function shows(page, price, stock) {
  return page
    .getByRole("table", { name: "Products" })
    .getByRole("row", { name: `Mug ${price} ${stock}` })
    .waitFor();
}

/** The card can show a moment before the answer has ended and been saved. */
function pauses(page) {
  return page.waitForFunction(() => JSON.stringify(localStorage).includes("approval-requested"));
}

/** What the model said after its nth pause. Its paragraph is drawn before its text arrives. */
function reply(page, index = 0) {
  return page.locator("p.assistant:not(:empty)").nth(index).textContent();
}

async function confirmInInbox(shop) {
  const inbox = await shop.newPage();
  await inbox.goto(await chat.token("person", shop.tenant, "--link"));
  await button(inbox, "Confirm").click();
  return inbox;
}

describe("the chat example", { concurrency: 1 }, () => {
  before(() => chat.start());
  after(() => chat.stop());

  shopTest("a wrong token can be corrected, and the server acts for nobody without one", async (shop) => {
    await chat.addMug(shop.tenant);
    const page = await shop.newPage();
    await page.goto(chat.url);
    const agentToken = await chat.token("agent", shop.tenant, "--agent", "assistant");
    await signIn(page, "not-a-token");
    await sees(page, "Not signed in");
    await signIn(page, await chat.token("person", shop.tenant));
    await shows(page, "10.00", 3);
    assert.equal(await page.getByRole("row").count(), 2);

    await page.evaluate(() => sessionStorage.setItem("token", "no-longer-good"));
    await page.reload();
    await page.getByLabel("Your token").waitFor();
    for (const headers of [{}, { authorization: `Bearer ${agentToken}` }]) {
      assert.equal((await fetch(`${chat.url}/api/chat`, { method: "POST", headers })).status, 401);
    }
  });

  shopTest("two writes share one card, and the chat and the table follow its confirm", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the price of product ${id} to 12 and the stock of product ${id} to 40`);
    await button(page, "Confirm 2 calls").click({ trial: true });
    assert.equal(await page.getByRole("article").count(), 1);
    assert.deepEqual(await chat.product(id), { price: "10.00", stock: 3 });
    await button(page, "Confirm 2 calls").click();
    await shows(page, "12.00", 40);
    // The AI SDK gives the model the results in the order in which they arrive.
    const text = await reply(page);
    assert.equal(text.match(/approved and written/g).length, 2);
    assert.match(text, /"stock":40/);
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /eyJ[\w-]+\.eyJ/);
  });

  shopTest("a cancelled request can be made again, and its revision is what runs", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the stock of product ${id} to 40`);
    await button(page, "Cancel").click();
    await page.getByLabel("Reason").fill("Not yet");
    await button(page, "Cancel it").click();
    assert.match(await reply(page), /Not yet/);

    await ask(page, `Set the stock of product ${id} to 40`);
    await button(page, "Revise").click();
    await page.getByRole("textbox", { name: "stock" }).fill("25");
    await button(page, "Preview revision").click();
    await page.getByRole("insertion").getByText("25").first().waitFor();
    await button(page, "Confirm").click();
    await shows(page, "10.00", 25);
    assert.match(await reply(page, 1), /"stock":25/);
  });

  shopTest("an approval in the inbox resumes the chat, and an undone change stays undone", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the price of product ${id} to 12`);
    await button(page, "Confirm").waitFor();
    await confirmInInbox(shop);
    await reply(page);
    await shows(page, "12.00", 3);
    await button(page, "Undo").click();
    await button(page, "Confirm").click();
    await shows(page, "10.00", 3);
    await page.reload();
    await sees(page, "This was undone.");
    assert.equal(await page.getByText("Done", { exact: true }).count(), 0);
  });

  shopTest("an approval runs while the page is away, and the chat goes on when it is back", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the stock of product ${id} to 40`);
    await pauses(page);
    await page.goto("about:blank");
    await confirmInInbox(shop);
    await until("the worker has written", async () => (await chat.product(id)).stock === 40);
    await page.goto(chat.url);
    assert.match(await reply(page), /"stock":40/);
  });

  shopTest("the chat goes on when a paused call's tool has gone", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the price of product ${id} to 12`);
    await pauses(page);
    await chat.makeReadOnly(shop.tenant);
    await button(page, "Cancel").click();
    await button(page, "Cancel it").click();
    assert.match(await reply(page), /cancelled/);
    await ask(page, "Hello");
    assert.match(await reply(page, 1), /I only follow a script/);
  });

  shopTest("an approval outlasts a restart of the server", async (shop) => {
    const { id, page } = await open(shop);
    await ask(page, `Set the stock of product ${id} to 40`);
    await pauses(page);
    await chat.stopServer();
    try {
      await button(page, "Confirm").click();
      await sees(page, "Approved, waiting for the agent");
      await sees(page, "Trying again");
      assert.equal((await chat.product(id)).stock, 3);
    } finally {
      await chat.startServer();
    }
    assert.match(await reply(page), /"stock":40/);
    await shows(page, "10.00", 40);
  });
});
