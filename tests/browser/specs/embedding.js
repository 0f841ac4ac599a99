import assert from "node:assert/strict";
import { embed } from "../support/cards.js";
import { button, sees, shopTest } from "../support/shop.js";
import { mint, stack, until } from "../support/stack.js";

async function embedded(shop, { id }) {
  const page = await shop.newPage({ viewport: { width: 900, height: 1400 } });
  await embed(page, await shop.mintPerson(), id);
  return page;
}

shopTest("a card takes its host's theme, and reports its outcome", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "19.90");
  const page = await embedded(shop, action);
  await page.evaluate(() => document.body.style.setProperty("--countersign-accent", "rgb(90, 20, 120)"));
  await button(page, "Confirm").click({ trial: true });
  await page.mouse.move(0, 0);
  const background = () => button(page, "Confirm").evaluate((element) => getComputedStyle(element).backgroundColor);
  await until("Confirm has the accent", async () => (await background()) === "rgb(90, 20, 120)");

  await button(page, "Confirm").click();
  const outcome = await until("the host hears", () => page.evaluate(() => window.outcomes[0]));
  const { modelMessage } = await shop.call(`/actions/${action.id}/wait`);
  assert.deepEqual(outcome, { pendingActionId: action.id, status: "confirmed", ok: true, modelMessage });
  assert.deepEqual(await page.evaluate(() => window.approvals), []);
});

shopTest("a Confirm button that a live update moves ignores clicks for a moment", async (shop) => {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  const page = await embedded(shop, await shop.stagePrices([mug], "11.00"));
  const { id } = await shop.stagePrices([bowl], "12.00");
  const uiPart = { componentId: "mutation-preview-card", props: { pendingActionId: id } };
  await page.evaluate((uiPart) => document.body.append(window.cards.renderUiPart(uiPart)), uiPart);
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
  const page = await embedded(shop, action);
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
