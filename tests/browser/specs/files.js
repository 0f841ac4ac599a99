import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { button, sees, shopTest, testIn } from "../support/shop.js";

// An MCP server's tools serve one tenant only.
const filesTest = testIn("files-shop");

filesTest("an MCP server's write names its file plainly, and marks the words that change", async (shop) => {
  const hours = (closing) => `Opening hours\n\nMonday to Friday, 9 to ${closing}\nClosed on public holidays\n`;
  const path = await shop.addFile("hours.txt", hours(17));
  const page = await shop.signIn((await shop.stage("files.write", { path, content: hours(18) })).approvalUrl);
  assert.equal(await page.getByRole("insertion").textContent(), "18");
  assert.equal((await page.locator(".record-name").textContent()).trim(), `path ${path}`);

  await button(page, "Confirm").click();
  await sees(page, "The tool ran.");
  assert.equal(await readFile(path, "utf8"), hours(18));
});

filesTest("a field that is the same before and after shows once, whole, on its own lines", async (shop) => {
  const lines = Array.from({ length: 120 }, (_, index) => `  line ${index} of the file`);
  const path = await shop.addFile("long.txt", `${lines.join("\n")}\u200B`);
  const edits = [{ oldText: "line 7 of", newText: "row 7 of" }];
  const page = await shop.signIn((await shop.stage("files.edit", { path, edits })).approvalUrl);

  const cell = page.getByRole("row", { name: "as it is now" }).getByRole("cell");
  assert.equal(await cell.getByRole("group").innerText(), `${lines.join("\n")}U+200B`);
  assert.equal(await cell.count(), 1);
  assert.equal(await cell.locator("ins, del, button").count(), 0);
  await sees(page.getByRole("insertion"), '"newText": "row 7 of"');
});

filesTest("an MCP server's default shows as the server's, and not as part of the input", async (shop) => {
  const path = await shop.addFile("short.txt", "old");
  const action = await shop.stage("files.edit", { path, edits: [{ oldText: "old", newText: "new" }] });
  const page = await shop.signIn(action.approvalUrl);
  assert.equal(await page.getByRole("list", { name: "The server's defaults" }).textContent(), "/dryRun false");
  assert.equal(await page.getByRole("row", { name: "dryRun" }).count(), 0);
});

shopTest("a JSON id with a repeated key is shown as it is", async (shop) => {
  const recordId = '{"path":"/etc/passwd","path":"/tmp/note"}';
  const preview = { records: [{ recordId, fieldDiff: [{ field: "text", before: "a", after: "b" }] }] };
  await sees(await shop.signIn((await shop.stage("mail.send", {}, { preview })).approvalUrl), `id ${recordId}`);
});

testIn("printer-shop")("an MCP server's time-out is given in seconds, and leaves the outcome open", async (shop) => {
  const page = await shop.signIn((await shop.stage("printer.print", { copies: 2 })).approvalUrl);
  await button(page, "Confirm").click();
  await sees(page, "It may or may not have been written.");
  assert.match(await page.locator(".outcome").innerText(), /no answer within 4 s/);
});
