import assert from "node:assert/strict";
import { Deployment } from "../support/deployment.js";
import { VIEW, button, newTab, sees, shopTest } from "../support/shop.js";
import { until } from "../support/stack.js";

const RENEWING = `scopes = ["offline_access"]`;
const person = (shop) => ({ tenant: shop.tenant, features: [VIEW] });
const cookiesOf = async (page) => {
  await button(page, "Sign out").waitFor();
  return page.context().cookies(page.url());
};

shopTest("over HTTPS, a token with a date as text, two audiences and 70 groups signs in and approves", async (shop) => {
  const groups = Array.from(
    { length: 70 },
    (_, n) => `CN=Team ${n},OU=Departments,OU=Groups,DC=corp,DC=example,DC=com`,
  );
  const gate = await Deployment.start(shop, {
    secondAudience: "https://api.example.com",
    issuer: `features.groups = { "${groups[69]}" = ["${VIEW}"] }`,
  });
  const action = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const claims = { tenant: shop.tenant, groups, updated_at: "2026-03-04T10:15:00.000Z" };
  const page = await gate.logIn(`/actions/${action.id}`, "requester", claims);
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("price"), ["12.00"]);

  const cookies = await cookiesOf(page);
  assert.deepEqual(
    cookies.map(({ name, secure, httpOnly, value }) => [name, secure, httpOnly, value.length < 100]),
    [["__Host-countersign_session", true, true, true]],
  );
});

shopTest("over HTTPS, an issuer like Google's fixes the tenant and maps verified addresses", async (shop) => {
  const gate = await Deployment.start(shop, {
    signIn: `parameters = { access_type = "offline", prompt = "consent" }`,
    issuer: `tenant = "${shop.tenant}"
claims = { user = "email", domain = "hd" }
features.emails = { "maria@example.com" = ["finance.approve"] }
features.domains = { "example.com" = ["${VIEW}"] }
features.groups = { audit = ["ai_assistant.audit"] }`,
  });
  const asked = [];
  gate.identity.server.on("request", ({ url }) => url.startsWith("/auth?") && asked.push(new URLSearchParams(url)));
  const account = (email, more) => gate.logIn("/past", email, { email, email_verified: true, ...more });
  const rightsOf = async (page) => {
    const { tenantId, features } = await gate.me(await cookiesOf(page));
    await page.context().close();
    return [tenantId, ...features.sort()];
  };

  const maria = await account("Maria@example.com", { hd: "example.com", tenant: "another" });
  assert.deepEqual(await rightsOf(maria), [shop.tenant, VIEW, "finance.approve"]);
  assert.equal(asked[0].get("access_type"), "offline");
  const auditor = await account("omar@example.org", { groups: ["audit"] });
  assert.deepEqual(await rightsOf(auditor), [shop.tenant, "ai_assistant.audit"]);

  const refused = [
    ["maria@example.com", { hd: "example.com", email_verified: false }],
    // A private Google account can have a company's address, but has no `hd`.
    ["former@example.com", {}],
  ];
  for (const [email, claims] of refused) {
    const page = await account(email, claims);
    await sees(page, "Your account has no access here.");
    assert.equal(page.url(), `${gate.url}/past`);
    assert.equal((await gate.me(await page.context().cookies(gate.url))).status, 401);
  }
});

shopTest("over HTTPS, a session renews once for both replicas, with refresh tokens that rotate", async (shop) => {
  const gate = await Deployment.start(shop, { signIn: RENEWING, lifetimes: [8, 4] });
  const grants = [];
  gate.provider.on("grant.success", ({ oidc }) => grants.push(oidc.params.grant_type));
  gate.provider.on("grant.error", (_, error) => grants.push(error.message));
  // A renewal is held until both replicas have been asked again, so each meets one that is under way.
  gate.provider.use(async ({ path }, next) => {
    const asked = Math.max(...gate.served);
    const isRenewal = path === "/token" && grants.length > 0;
    if (isRenewal) await until("both replicas are asked", () => Math.min(...gate.served) > asked + 2);
    await next();
  });
  const page = await gate.logIn("/", "requester", person(shop));
  await page.waitForURL(`${gate.url}/`, { waitUntil: "commit" });
  const cookies = await page.context().cookies(gate.url);

  const answers = [];
  const askUntil = (what, condition) =>
    until(what, () => {
      answers.push(gate.me(cookies), gate.me(cookies));
      return condition();
    });
  await askUntil("the session has renewed twice", () => grants.length === 3);
  assert.deepEqual(new Set((await Promise.all(answers)).map(({ status }) => status)), new Set([200]));
  assert.deepEqual(grants, ["authorization_code", "refresh_token", "refresh_token"]);

  await shop.stagePrices(await shop.addProducts("Mug"), "12");
  await page.getByRole("link", { name: "Mug" }).click();
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
});

shopTest("over HTTPS, a renewal brings the features that the provider now gives", async (shop) => {
  const gate = await Deployment.start(shop, { signIn: RENEWING, lifetimes: [8] });
  const withdraw = () => gate.accounts.set("requester", person(shop));
  gate.provider.once("grant.success", withdraw);
  const page = await gate.logIn("/", "requester", { ...person(shop), features: [VIEW, "finance.approve"] });
  const cookies = await cookiesOf(page);
  await until("the feature is gone", async () => (await gate.me(cookies)).features.length === 1);
  assert.deepEqual((await gate.me(cookies)).features, [VIEW]);
});

shopTest("over HTTPS, sign-out ends the session on both replicas, and wherever its cookie was copied", async (shop) => {
  const gate = await Deployment.start(shop, { signIn: RENEWING });
  const page = await gate.logIn("/", "requester", person(shop));
  const cookies = await cookiesOf(page);
  const elsewhere = await gate.newPage();
  await elsewhere.context().addCookies(cookies);
  await elsewhere.goto("/");
  await sees(elsewhere, /^Live$/);

  await button(page, "Sign out").click();
  await page.getByRole("link", { name: "Sign in" }).waitFor();
  await shop.stagePrices(await shop.addProducts("Mug"), "12");
  await sees(elsewhere, "Your session has ended.");
  assert.deepEqual([(await gate.me(cookies)).status, (await gate.me(cookies)).status], [401, 401]);
});

shopTest("over HTTPS, an outage uses up no link, ends no session, and is put in plain words", async (shop) => {
  const gate = await Deployment.start(shop);
  const { id } = await shop.stagePrices(await shop.addProducts("Mug"), "12");
  const link = `${gate.url}/auth/link${new URL(await shop.linkFor("requester")).search}&next=/actions/${id}`;
  const signedIn = await gate.logIn("/past", "requester", person(shop));
  await sees(signedIn, "Nothing yet");

  await gate.stopExecution();
  const page = await gate.newPage();
  await page.goto(link);
  await sees(page, "a sign-in link still works");
  await button(signedIn, "Sign out").click();
  await sees(signedIn, "You are still signed in.");
  const opened = await newTab(signedIn, "/past");
  assert.equal(await opened.getByRole("alert").innerText(), "The gate can't be reached just now.");

  await gate.startExecution();
  await sees(opened, "Nothing yet");
  await until("both replicas have reconnected", async () => {
    const cookies = await signedIn.context().cookies(gate.url);
    return (await Promise.all([gate.me(cookies), gate.me(cookies)])).every(({ status }) => status === 200);
  });
  await page.goto(link);
  await sees(page, "12.00");
  assert.equal(page.url(), `${gate.url}/actions/${id}`);

  gate.identity.stop();
  const stranger = await gate.newPage();
  await stranger.goto(`/actions/${id}`);
  await stranger.getByRole("link", { name: "Sign in" }).click();
  await sees(stranger, "Your identity provider can't be reached");
  assert.equal(stranger.url(), page.url());
});
