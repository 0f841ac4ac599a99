import assert from "node:assert/strict";
import { test } from "node:test";
import { wordDiff } from "../../../services/gateway/web/lib/word-diff.js";
import { UPDATE, button, sees, shopTest } from "../support/shop.js";

const BIG = "9007199254740993";

shopTest("hostile text shows as text, made visible, and is written unchanged", async (shop) => {
  const [id] = await shop.addProducts("<img src=x onerror=alert(1)>");
  const name = "<script>alert(1)</script> pay\u202Etxt.exe\u200B\u001B[2J\r\u{E0041} 👩‍💻";
  const description = `${"x".repeat(100_000)}THE END`;
  const page = await shop.signIn((await shop.stage(UPDATE, { id, patch: { name, description } })).approvalUrl);
  const card = page.getByRole("article");

  const shown = await card.getByRole("row", { name: "name" }).getByRole("cell").last().textContent();
  assert.equal(shown, "<script>alert(1)</script> payU+202Etxt.exeU+200BU+001B[2JU+000DU+E0041 👩‍💻");
  assert.equal(await page.locator("main").locator("script, img").count(), 0);

  const long = card.getByRole("group", { name: "100,007 characters" });
  assert.equal(await long.textContent(), description);
  assert.ok(await long.evaluate((box) => box.scrollWidth <= box.clientWidth && box.scrollHeight > box.clientHeight));
  await page.setViewportSize({ width: 360, height: 740 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

  await button(page, "Revise").click();
  assert.match(await page.getByLabel("patch › name").inputValue(), /pay\\u202etxt/);
  await page.getByLabel("patch › description").fill("Short");
  await button(page, "Preview revision").click();
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("name"), [name]);
});

shopTest("a flood of invisible characters is spelled out, and doesn't hang the page", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const action = await shop.stage(UPDATE, { id, patch: { description: "a\u200B".repeat(20_000) } });
  const page = await shop.signIn(action.approvalUrl);
  assert.equal(await page.getByRole("group", { name: "40,000 characters" }).textContent(), "a[U+200B]".repeat(20_000));
});

shopTest("values that are nearly alike look different", async (shop) => {
  const values = [null, "", "null", "empty text", " ", "  ", "a", "a ", "a\n", "a\t", "a\u00A0", "U+200B", "\u200B"];
  const fieldDiff = values.map((after, index) => ({ field: `field ${index}`, before: "old", after }));
  fieldDiff.push({ field: "owner", before: 1, after: "1", afterDisplay: "Warehouse" });
  const action = await shop.stage("mail.send", {}, { preview: { records: [{ recordId: "1", fieldDiff }] } });
  const page = await shop.signIn(action.approvalUrl);
  await sees(page, "owner");

  const pictures = new Set();
  for (const index of values.keys()) {
    pictures.add((await page.getByRole("insertion").nth(index).screenshot()).toString("base64"));
  }
  assert.equal(pictures.size, values.length);
  const owner = page.getByRole("cell", { name: "Warehouse" });
  assert.equal(await owner.locator("q").textContent(), "1");
});

shopTest("long text marks only the words that change", async (shop) => {
  const [id] = await shop.addProducts("Mug");
  const filler = "It is made of stoneware. ".repeat(40);
  await shop.query("UPDATE products SET description = $2 WHERE id = $1", id, `${filler}Wash by hand.`);
  const action = await shop.stage(UPDATE, { id, patch: { description: `${filler}Wash by machine.` } });
  const page = await shop.signIn(action.approvalUrl);
  assert.equal(await page.getByRole("deletion").textContent(), "hand");
  assert.equal(await page.getByRole("insertion").textContent(), "machine");

  const after = page.getByRole("cell").last();
  await after.getByRole("button", { name: "unchanged characters" }).click();
  assert.equal(await after.textContent(), `${filler}Wash by machine.`);
});

shopTest(`${BIG} stays exact in the page, through revise and in the row`, async (shop) => {
  await shop.query("INSERT INTO products (id, tenant_id, name, price) VALUES ($1, $2, 'Mug', 10)", BIG, shop.tenant);
  const input = `{"id": ${BIG}, "patch": {"price": "100", "details": {"supplier": ${BIG}}}}`;
  const staged = await shop.call("/actions", `{"toolName": "${UPDATE}", "writeGate": "per-write", "input": ${input}}`);
  const page = await shop.signIn(staged.pendingAction.approvalUrl);
  await sees(page, `id ${BIG}`);
  await sees(page, `"supplier": ${BIG}`);

  await button(page, "Revise").click();
  await page.getByLabel("price").fill("80");
  await button(page, "Edit as JSON").click();
  const json = page.getByLabel("Input as JSON");
  await json.fill((await json.inputValue()).replace('"supplier"', '"batch": 9007199254740995, "supplier"'));
  await button(page, "Preview revision").click();
  await button(page, "Confirm").click();
  await sees(page, "1 record updated.");
  assert.deepEqual(await shop.column("details"), [`{"batch": 9007199254740995, "supplier": ${BIG}}`]);
  assert.deepEqual(await shop.column("price"), ["80.00"]);
});

shopTest("a number keeps its digits wherever it stands in an answer", async (shop) => {
  const texts = [BIG, "[1.10]", `{"a":1,"b":-${BIG}}`, '[1,1e3,"x:1,"]', '{"at":"12:05,","n":[[0.5],-0]}'];
  const page = await shop.newPage();
  await page.goto("/");
  const printed = await page.evaluate(async (texts) => {
    const { parseExact } = await import("/ui/lib/json.js");
    return [...texts, "[\n  2.50\n]"].map((text) => JSON.stringify(parseExact(text)));
  }, texts);
  assert.deepEqual(printed, [...texts, "[2.50]"]);
});

test("two far-apart changes in a long file mark only their words", () => {
  const file = (first, last) => `a ${first}\n${"one more line of it\n".repeat(800)}z ${last}\n`;
  const changes = wordDiff(file("red", "up"), file("blue", "down")).filter(({ kind }) => kind !== "same");
  assert.deepEqual(
    changes.map(({ text }) => text),
    ["red", "blue", "up", "down"],
  );
});

test("a word diff always spells both of its texts", () => {
  const parts = ["a", "b", " ", "  ", "\n", ".", "🙂"];
  const short = parts.flatMap((one) => parts.flatMap((two) => parts.map((three) => `${one}${two} ${three}`)));
  const texts = ["", ...short.filter((_, index) => index % 3 === 0), "a b ".repeat(600), "b c ".repeat(600)];
  texts.push("a b\nc\n".repeat(300), "c\na d\n\n".repeat(200));
  const spell = (pieces, without) => pieces.flatMap(({ kind, text }) => (kind === without ? [] : text)).join("");
  for (const before of texts) {
    for (const after of texts) {
      const pieces = wordDiff(before, after);
      assert.deepEqual([spell(pieces, "added"), spell(pieces, "removed")], [before, after]);
    }
  }
});
