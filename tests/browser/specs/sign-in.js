import assert from "node:assert/strict";
import { VIEW, button, logIn, newTab, sees, setHidden, shopTest } from "../support/shop.js";
import { stack } from "../support/stack.js";

shopTest("OpenID sign-in returns to the action, with a cookie that scripts can't read", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.signInAtProvider(action.approvalUrl);
  assert.equal(page.url(), action.approvalUrl);
  assert.doesNotMatch(await page.evaluate(() => document.cookie), /countersign/);

  await button(page, "Sign out").click();
  await page.getByRole("link", { name: "Sign in" }).waitFor();
  assert.equal((await page.request.get("/api/ai/me")).status(), 401);
});

/** The page opens the newest action by itself, so the older one shows only where its address was kept. */
async function stageTwo(shop) {
  const [mug, bowl] = await shop.addProducts("Mug", "Bowl");
  stack.accounts.set(shop.tenant, { username: "requester", tenant: shop.tenant, features: [VIEW] });
  return [await shop.stagePrices([mug], "12"), await shop.stagePrices([bowl], "13")];
}

async function showsAction(page, { approvalUrl, records }) {
  await page.getByRole("article", { name: records[0].label }).waitFor();
  assert.equal(page.url(), approvalUrl);
}

shopTest("a sign-in that the provider refuses says so, and the next one still leads to the action", async (shop) => {
  const [older] = await stageTwo(shop);
  const page = await shop.newPage();
  await page.goto(older.approvalUrl);
  await logIn(page, "stranger");
  assert.match(await page.getByRole("alert").innerText(), /didn't sign you in/);
  await logIn(page, shop.tenant);
  await showsAction(page, older);
});

shopTest("a sign-in that took too long keeps its action too", async (shop) => {
  const [older] = await stageTwo(shop);
  const page = await shop.newPage();
  await page.goto(older.approvalUrl);
  await page.getByRole("link", { name: "Sign in" }).click();
  await page.getByLabel("Login").fill(shop.tenant);
  await page.context().clearCookies({ name: /countersign/ });
  await button(page, "Continue").click();
  await sees(page, "The sign-in took too long");
  await page.getByRole("link", { name: "Sign in" }).click();
  await showsAction(page, older);
});

shopTest("two sign-ins at once each lead to their own action", async (shop) => {
  const actions = await stageTwo(shop);
  const first = await shop.newPage();
  const tabs = [first, await first.context().newPage()];
  for (const [index, tab] of tabs.entries()) {
    await tab.goto(actions[index].approvalUrl);
    await tab.getByRole("link", { name: "Sign in" }).click();
    await tab.getByLabel("Login").fill(shop.tenant);
  }
  for (const [index, tab] of tabs.entries()) {
    await button(tab, "Continue").click();
    await showsAction(tab, actions[index]);
  }
});

shopTest("a failed sign-in leaves someone who is signed in at their action, and tells them", async (shop) => {
  const [older] = await stageTwo(shop);
  const page = await shop.signInAtProvider("/");
  await page.goto(`${older.approvalUrl}?signInError=denied`);
  await showsAction(page, older);
  assert.match(await page.getByRole("alert").innerText(), /still signed in as requester/);
});

/** Until the page posts something. A read would notice the change of session first, and take the button away. */
async function holdReads(page) {
  let hasPosted = false;
  await page.route("**/api/ai/**", (route) => {
    hasPosted ||= route.request().method() === "POST";
    return hasPosted && route.fallback();
  });
}

shopTest("a tab that shows one person approves nothing as another", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12", "finance.set_prices");
  const features = [VIEW, "finance.approve"];
  const page = await shop.newPage();
  // Neither the stream nor another tab warns this one.
  await page.route("**/api/ai/events", () => {});
  await page.goto(await shop.linkFor("maria", features));
  await page.waitForFunction(() => document.title.startsWith("(1)"));
  const approve = page.getByRole("article").getByRole("button", { name: /^(Confirm|Approve)/ });
  await approve.click({ trial: true });
  await holdReads(page);
  await page.context().request.get(await shop.linkFor("omar", features));

  await approve.click();
  await sees(page, "This tab showed maria, but omar has since signed in");
  assert.deepEqual((await shop.call(`/actions/${action.id}`)).approvals, []);
  await button(page, "Continue as omar").click();
  await approve.click();
  await sees(page, "1 of 2 approvals");
  const { approvals } = await shop.call(`/actions/${action.id}`);
  assert.deepEqual(
    approvals.map(({ userId }) => userId),
    ["omar"],
  );
});

shopTest("open tabs hear at once of a sign-out, and of another person, even while hidden", async (shop) => {
  const { approvalUrl } = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const first = await shop.signInAtProvider("/");
  const hidden = await newTab(first, approvalUrl);
  await sees(hidden, "12.00");
  await setHidden(hidden, true);

  await first.goto(await shop.linkFor("colleague"));
  await button(hidden, "Continue as colleague").click();
  await sees(hidden, "There is no such action.");
  await setHidden(hidden, true);
  await button(first, "Sign out").click();
  await sees(hidden, /You have signed out in another tab|Your session has ended/);
  assert.equal(hidden.url(), approvalUrl);
  assert.equal(await hidden.title(), "Sign in · Countersign");
});

shopTest("when the session has ended, a confirm leads to sign-in and writes nothing", async (shop) => {
  const page = await shop.signInAtProvider((await shop.stagePrices(await shop.addProducts("Mug"), "12")).approvalUrl);
  await sees(page, /^Live$/);
  await holdReads(page);
  await button(page, "Confirm").click({ trial: true });
  await page.context().clearCookies();
  await button(page, "Confirm").click();
  await sees(page, "Your session has ended.");
  assert.deepEqual(await shop.column("price"), ["10.00"]);
});

shopTest("a one-time link works once", async (shop) => {
  const link = await shop.mintPerson("--link");
  const [first, second] = [await shop.newPage(), await shop.newPage()];
  await first.goto(link);
  await sees(first, "Nothing is waiting");
  await second.goto(link);
  await sees(second, "That link has been used already");
  assert.equal((await second.request.get("/api/ai/me")).status(), 401);
});

shopTest("without a provider, a tab goes on to its action once a link is opened in another", async (shop) => {
  const [older] = await stageTwo(shop);
  const page = await shop.newPage();
  await page.route("**/auth/methods", (route) => route.fulfill({ json: { openId: false } }));
  await page.goto(older.approvalUrl);
  await sees(page, "Open the link that");
  await newTab(page, await shop.linkFor("requester"));
  await showsAction(page, older);
});

shopTest("another origin can't confirm with the session cookie", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.signInAtProvider("/");
  // Another port is the same site, so the browser does send the cookie.
  await page.goto(stack.hostUrl);
  const url = `${stack.url}/api/ai/actions/${action.id}/confirm`;
  const answer = page.waitForResponse(url);
  await page.evaluate((action) => {
    document.body.appendChild(Object.assign(document.createElement("form"), { method: "post", action })).submit();
  }, url);

  assert.equal((await answer).status(), 403);
  assert.match((await (await answer).request().allHeaders()).cookie, /countersign_session/);
  assert.equal((await shop.call(`/actions/${action.id}`)).status, "pending");
});

shopTest("a colleague finds nothing, and an auditor can read but not decide", async (shop) => {
  const { approvalUrl } = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  await sees(await shop.signInAtProvider(approvalUrl, { user: "colleague" }), "There is no such action.");
  const auditor = await shop.signInAtProvider(approvalUrl, { user: "auditor", features: ["ai_assistant.audit"] });
  await sees(auditor, "You may read this, but not decide it.");
  assert.equal(await auditor.getByRole("article").getByRole("button").count(), 0);
});
