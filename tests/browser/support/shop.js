// One test's own tenant: its rows, its agent, and its people's browsers.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { PATIENCE_MS, mint, stack, until } from "./stack.js";

export const VIEW = "ai_assistant.view";
export const MANAGE = "ai_assistant.settings.manage";
export const UPDATE = "catalog.update_products";

let tenants = 0;

/** Makes tests that get a shop, and fail on any script error or breach of the content security policy. */
export function testIn(tenant) {
  return (name, body) =>
    test(name, async (t) => {
      const attempt = async () => {
        const shop = await Shop.open(tenant ?? `shop-${++tenants}`);
        t.after(() => shop.close());
        await body(shop);
        assert.deepEqual(shop.pageErrors, []);
      };
      await attempt().catch((error) => {
        // On a loaded machine a click can miss a card that redraws. A failed assertion gets no second try.
        if (tenant || error.name !== "TimeoutError") throw error;
        t.diagnostic(`tried again after: ${error.message}`);
        return attempt();
      });
    });
}

/** A test in a tenant of its own. */
export const shopTest = testIn();

export class Shop {
  pageErrors = [];
  cleanUps = [];

  static async open(tenant) {
    const agentToken = await mint("agent", "--tenant", tenant, "--user", "requester", "--agent", "catalog.assistant");
    return Object.assign(new Shop(), { tenant, agentToken });
  }

  close() {
    return Promise.all(this.cleanUps.map((cleanUp) => cleanUp()));
  }

  async query(sql, ...values) {
    return (await stack.database.query(sql, values)).rows;
  }

  /** Adds products at 10.00 each, and answers their ids. */
  async addProducts(...names) {
    const sql = "INSERT INTO products (tenant_id, name, price) SELECT $1, unnest($2::text[]), 10 RETURNING id";
    return (await this.query(sql, this.tenant, names)).map(({ id }) => id);
  }

  /** Adds a file where the MCP server may write, and answers its path. */
  async addFile(name, text) {
    const path = join(stack.filesDir, name);
    await writeFile(path, text);
    return path;
  }

  /** One column of the tenant's products, as text, in id order. */
  async column(name) {
    const rows = await this.query(
      `SELECT ${name}::text AS value FROM products WHERE tenant_id = $1 ORDER BY id`,
      this.tenant,
    );
    return rows.map(({ value }) => value);
  }

  /** Someone other than the agent changes a price. */
  setPrice(id, price) {
    return this.query("UPDATE products SET price = $2 WHERE id = $1", id, price);
  }

  /** Calls the API, as the agent unless a token is given. A string body is sent as it is. */
  async call(path, body, token = this.agentToken) {
    const response = await fetch(`${stack.url}/api/ai${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${token}` },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const answer = await response.json();
    assert.ok(response.ok, JSON.stringify(answer));
    return answer;
  }

  async stage(toolName, input, more) {
    return (await this.call("/actions", { toolName, input, writeGate: "per-write", ...more })).pendingAction;
  }

  stagePrices(ids, price, toolName = UPDATE) {
    return this.stage(toolName, { records: ids.map((id) => ({ id, patch: { price } })) });
  }

  async stageBatch(calls, more) {
    return (await this.call("/batches", { calls, writeGate: "per-write", conversationId: "chat", ...more })).batch;
  }

  /** As the runtime of an approved action that can't tell whether its tool wrote. */
  async endInDoubt({ id }) {
    await this.call(`/actions/${id}/wait?untilClaimable=true`);
    await this.call(`/actions/${id}/claim`, { claimId: "one" });
    await this.call(`/actions/${id}/report`, {
      claimId: "one",
      error: { code: "outcome_unknown", message: "the mail server timed out" },
    });
  }

  /** A page in a browser of its own, not signed in. */
  async newPage(options) {
    const context = await stack.browser.newContext({ baseURL: stack.url, locale: "en-GB", ...options });
    this.cleanUps.push(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("weberror", (problem) => this.pageErrors.push(problem.error().message));
    context.on("console", (message) => {
      if (/Content.Security.Policy|Trusted/.test(message.text())) this.pageErrors.push(message.text());
    });
    return context.newPage();
  }

  /** Opens `url` in a browser that is signed in. The link is used off the page, which saves loading the inbox twice. */
  async signIn(url, { user = "requester", features = [VIEW], ...options } = {}) {
    const [page, link] = await Promise.all([this.newPage(options), this.linkFor(user, features)]);
    await page.context().request.get(link, { maxRedirects: 0 });
    await page.goto(url);
    await button(page, "Sign out").waitFor();
    return page;
  }

  /** Opens `url`, and signs in through the OpenID provider on the way. */
  async signInAtProvider(url, { user = "requester", features = [VIEW] } = {}) {
    const login = `${this.tenant}/${user}`;
    stack.accounts.set(login, { username: user, tenant: this.tenant, features });
    const page = await this.newPage();
    await page.goto(url);
    await logIn(page, login);
    await button(page, "Sign out").waitFor();
    return page;
  }

  mintPerson(...options) {
    return mint("person", "--tenant", this.tenant, "--user", "requester", ...options);
  }

  /** A one-time sign-in link. */
  linkFor(user, features = [VIEW]) {
    return mint("person", "--tenant", this.tenant, "--user", user, "--features", features.join(), "--link");
  }

  /** An administrator overrides the agent's policy. */
  async setPolicy(user, change) {
    const token = await mint("person", "--tenant", this.tenant, "--user", user, "--features", "*");
    await this.call("/agents/catalog.assistant/mutation-policy", change, token);
  }
}

export async function logIn(page, login) {
  await page.getByRole("link", { name: "Sign in" }).click();
  await page.getByLabel("Login").fill(login);
  await button(page, "Continue").click();
}

export function button(page, name) {
  return page.getByRole("button", { name, exact: true });
}

/** Waits until the text shows in the page. */
export function sees(page, text) {
  return page.getByText(text).filter({ visible: true }).first().waitFor();
}

export function rows(page) {
  return page.getByRole("region", { name: "Actions" }).getByRole("listitem");
}

export function hasRows(page, count) {
  return until(`the list has ${count} rows`, async () => (await rows(page).count()) === count);
}

/** As when the person turns to another tab. A headless browser's tabs are all in view. */
export function setHidden(page, hidden) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);
}

/** Another tab of the same browser. */
export async function newTab(page, url) {
  const tab = await page.context().newPage();
  await tab.goto(url);
  return tab;
}
