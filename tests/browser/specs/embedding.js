import assert from "node:assert/strict";
import { embed } from "../support/cards.js";
import { button, sees, shopTest } from "../support/shop.js";
import { mint, stack } from "../support/stack.js";

async function openChat(shop) {
  const page = await shop.newPage({ viewport: { width: 900, height: 1400 } });
  await page.goto(stack.hostUrl);
  await page.getByLabel("Gateway").fill(stack.url);
  await page.getByLabel("Agent token").fill(shop.agentToken);
  await page.getByLabel("Person token").fill(await shop.mintPerson());
  await button(page, "Connect").click();
  await button(page, "Send").waitFor();
  return page;
}

async function askForPrice(page, id, price) {
  await page.getByRole("textbox", { name: "Message" }).fill(`Set the price of product ${id} to ${price}`);
  await button(page, "Send").click();
  await page.getByRole("insertion").getByText(price).waitFor();
}

shopTest("the chat example embeds a themed card that survives a reload and reports its outcome", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const page = await openChat(shop);
  await askForPrice(page, id, "19.90");
  await page.reload();
  const background = (name) => button(page, name).evaluate((element) => getComputedStyle(element).backgroundColor);
  assert.equal(await background("Confirm"), await background("Send"));

  await button(page, "Confirm").click();
  const reply = await page.locator("p.agent").textContent();
  const { actions } = await shop.call("/actions");
  assert.equal(reply, (await shop.call(`/actions/${actions[0].id}/wait`)).modelMessage);
  assert.deepEqual(await shop.column("price"), ["19.90"]);
  await page.reload();
  await sees(page, "1 record updated.");
});

shopTest("a Confirm button that a live update moves ignores clicks for a moment", async (shop) => {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  const page = await openChat(shop);
  await askForPrice(page, mug, "11.00");
  await askForPrice(page, bowl, "12.00");
  const lower = page.getByRole("article", { name: "Bowl" }).getByRole("button", { name: "Confirm" });
  await lower.click({ trial: true });
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 20_000);

  const { actions } = await shop.call("/actions");
  await shop.call(`/actions/${actions[1].id}/cancel`, { reason: "Asked by mistake" });
  await sees(page, "Asked by mistake");
  const confirms = [];
  page.on("request", (request) => request.method() === "POST" && confirms.push(request.url()));
  await lower.dispatchEvent("click");
  assert.equal(await lower.isDisabled(), true);
  assert.deepEqual(await shop.column("price"), ["10.00", "10.00"]);

  await page.clock.resume();
  await lower.click();
  await sees(page, "1 record updated.");
  assert.equal(confirms.length, 1);
});

shopTest("the three part cards stand alone, and ignore what a uiPart claims", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await openChat(shop);
  const props = { pendingActionId: action.id, fieldDiff: [{ field: "price", before: "10.00", after: "999" }] };
  const parts = ["field-diff-card", "confirmation-card", "mutation-result-card"].map((componentId) => ({
    componentId,
    props,
  }));
  await page.evaluate(
    async ([url, parts]) => document.body.append(...parts.map((await import(url)).renderUiPart)),
    [`${stack.url}/ui/cards.js`, parts],
  );
  assert.equal(await page.locator("field-diff-card").getByRole("insertion").textContent(), "12.00");
  await sees(page.locator("confirmation-card"), "Nothing is written until this is confirmed.");

  await shop.call(`/actions/${action.id}/cancel`, { reason: "Asked by mistake" });
  await sees(page.locator("mutation-result-card"), "Asked by mistake");
});

shopTest("a card tries again when the host fails to get a token", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.newPage();
  await page.goto(stack.hostUrl);
  await page.evaluate(
    async ([url, pendingActionId]) => {
      const { configure, renderUiPart } = await import(url);
      configure({ getToken: () => window.token ?? Promise.reject(new Error("offline")) });
      document.body.append(renderUiPart({ componentId: "mutation-preview-card", props: { pendingActionId } }));
    },
    [`${stack.url}/ui/cards.js`, action.id],
  );
  await sees(page, "This page couldn't get your token.");
  await page.evaluate((token) => (window.token = token), await shop.mintPerson());
  await sees(page, "12.00");
});

shopTest(
  "configure() with another token takes the first person's cards away, also one that is put aside",
  async (shop) => {
    const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
    const page = await shop.newPage();
    const own = await shop.mintPerson();
    await embed(page, own, action.id);
    await button(page, "Revise").click();
    await page.getByLabel("price").fill("80");
    const stranger = await mint("person", "--tenant", "another-shop", "--user", "stranger");
    const textAsAnother = ([token, isAside]) => {
      if (isAside) window.card.remove();
      window.cards.configure({ getToken: () => token });
      document.body.append(window.card);
      return window.card.shadowRoot.textContent;
    };
    for (const isAside of [false, true]) {
      assert.equal(await page.evaluate(textAsAnother, [stranger, isAside]), "Loading…");
      await page.getByRole("alert").waitFor();
      await page.evaluate(textAsAnother, [own, false]);
      await button(page, "Revise").click();
      assert.equal(await page.getByLabel("price").inputValue(), "12");
    }
  },
);

shopTest("a card decides nothing once its token has become another person's", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12", "finance.set_prices");
  const page = await shop.newPage();
  const token = (user) => mint("person", "--tenant", shop.tenant, "--user", user, "--features", "*");
  await page.route("**/api/ai/events", () => {});
  await embed(page, await token("approver-1"), action.id);
  await button(page, "Confirm").click({ trial: true });
  await page.evaluate((token) => (window.token = token), await token("approver-2"));
  await button(page, "Confirm").click();
  await sees(page, "Someone else is signed in now, so nothing was done.");
  await sees(page, "0 of 2 approvals");
  assert.deepEqual((await shop.call(`/actions/${action.id}`)).approvals, []);
});
