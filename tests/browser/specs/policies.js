import assert from "node:assert/strict";
import { MANAGE, VIEW, button, newTab, sees, shopTest } from "../support/shop.js";

const ADMIN = { features: [VIEW, MANAGE] };
const FREEZE = { mutationPolicy: "read-only", notes: "Incident <b>12</b>" };
const effective = async (page) =>
  (await page.evaluate(async () => (await fetch("/api/ai/agents")).json())).policies[0].effective;

shopTest("a read-only override blocks a confirm until it is removed", async (shop) => {
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const policies = await shop.signIn("/policies", ADMIN);
  await policies.getByRole("combobox").selectOption("read-only");
  await button(policies, "Set override").click();
  await sees(policies, "Overridden by requester");

  const page = await newTab(policies, action.approvalUrl);
  await button(page, "Confirm").click();
  assert.match(await page.getByRole("alert").innerText(), /read-only/);
  assert.deepEqual(await shop.column("price"), ["10.00"]);

  await button(policies, "Remove override").click();
  await button(policies, "Remove override").waitFor({ state: "hidden" });
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
});

shopTest(
  "the policy page follows another's change, keeps what is typed, and lists both in its history",
  async (shop) => {
    const page = await shop.signIn("/policies", ADMIN);
    await page.getByText("History").click();
    await sees(page, "No change has been recorded.");
    await page.getByLabel("Notes").fill("Tighter plans");
    await shop.setPolicy("omar", FREEZE);

    await sees(page, "Overridden by omar");
    assert.equal(await page.getByLabel("Notes").inputValue(), "Tighter plans");
    for (const name of ["Set override", "Remove override"]) assert.ok(await button(page, name).isDisabled());
    assert.equal(await page.getByRole("combobox").inputValue(), "read-only");
    await page.getByRole("combobox").selectOption("destructive-confirm-required");
    await page.getByLabel("I have read the change").check();
    await button(page, "Set override").click();
    await sees(page, "Overridden by requester");
    await button(page, "Remove override").click();
    await sees(page, "requester removed the override");
    assert.deepEqual(await page.locator(".policy-history li > div").allTextContents(), [
      "requester removed the override for the whole tenant",
      "requester set destructive-confirm-required for the whole tenantTighter plans",
      "omar set read-only for the whole tenantIncident <b>12</b>",
    ]);
  },
);

for (const change of ["Set override", "Remove override"]) {
  shopTest(`"${change}" doesn't replace a policy that the page has yet to show`, async (shop) => {
    await shop.setPolicy("omar", { mutationPolicy: "confirm-required" });
    const page = await shop.signIn("/policies", ADMIN);
    await sees(page, "Overridden by omar");
    const overtake = async (route) => {
      await shop.setPolicy("lena", FREEZE);
      await route.continue();
    };
    await page.route("**/mutation-policy*", overtake);

    await button(page, change).click();
    await sees(page, "Someone else changed it first");
    await sees(page, "Overridden by lena");
    assert.equal(await effective(page), "read-only");
  });
}

shopTest("the policy page says when it may be out of date, and an auditor can read it", async (shop) => {
  const page = await shop.signIn("/policies", { user: "auditor", features: ["ai_assistant.audit"] });
  await sees(page, "Every write needs approval.");
  assert.equal(await button(page, "Set override").count(), 0);
  await page.route("**/api/ai/agents", (route) => route.abort());
  await sees(page, "may be out of date");
  await shop.setPolicy("omar", FREEZE);
  await page.unrouteAll();
  await sees(page, "Overridden by omar");
  assert.equal(await page.getByRole("alert").count(), 0);
});

shopTest("notes that are too long are refused, and not cut", async (shop) => {
  const page = await shop.signIn("/policies", ADMIN);
  await page.getByLabel("Notes").focus();
  await page.keyboard.insertText("x".repeat(520));
  await button(page, "Set override").click();
  assert.match(await page.getByRole("alert").innerText(), /500/);
  assert.equal((await page.getByLabel("Notes").inputValue()).length, 520);
  assert.equal(await page.getByText("Overridden by").count(), 0);
});
