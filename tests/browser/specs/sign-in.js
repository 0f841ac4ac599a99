import assert from "node:assert/strict";
import { button, logIn, sees, shopTest } from "../support/shop.js";
import { stack } from "../support/stack.js";

shopTest("OpenID sign-in returns to the action, with a cookie that scripts can't read", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.signIn(action.approvalUrl);
  assert.equal(page.url(), action.approvalUrl);
  assert.doesNotMatch(await page.evaluate(() => document.cookie), /countersign/);

  await button(page, "Sign out").click();
  await page.getByRole("link", { name: "Sign in" }).waitFor();
  assert.equal((await page.request.get("/api/ai/me")).status(), 401);
});

shopTest("a sign-in that the provider refuses says so", async (shop) => {
  const page = await shop.newPage();
  await page.goto("/");
  await logIn(page, "stranger");
  assert.match(await page.getByRole("alert").innerText(), /didn't sign you in/);
});

shopTest("when the session has ended, a confirm leads to sign-in and writes nothing", async (shop) => {
  const page = await shop.signIn((await shop.stagePrices(await shop.addProducts("Mug"), "12")).approvalUrl);
  await sees(page, /^Live$/);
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

shopTest("another origin can't confirm with the session cookie", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const page = await shop.signIn("/");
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
  await sees(await shop.signIn(approvalUrl, { user: "colleague" }), "There is no such action.");
  const auditor = await shop.signIn(approvalUrl, { user: "auditor", features: ["ai_assistant.audit"] });
  await sees(auditor, "You may read this, but not decide it.");
  assert.equal(await auditor.getByRole("article").getByRole("button").count(), 0);
});
