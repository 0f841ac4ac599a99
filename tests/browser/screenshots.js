// `node screenshots.js FOLDER [TOUR]` saves a picture of each state of the tours, wide and narrow, light and dark.
// `node screenshots.js --readme [NAME]` remakes the pictures in docs/images. Install the Inter font first.

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stageContactUpdate } from "./support/contacts-api.js";
import { stageMerge } from "./support/crm.js";
import { Shop, sees } from "./support/shop.js";
import { startStack, stopStack } from "./support/stack.js";
import { TOURS, stageExamples } from "./support/tour.js";

const SIZES = { wide: { width: 1240, height: 620 }, narrow: { width: 375, height: 740 } };
const IMAGES = fileURLToPath(new URL("../../docs/images", import.meta.url));
const README_MARGIN = 16;
const PICTURES = { inbox: saveInboxPicture, change: saveChangePicture, http: saveRequestPicture };
const [target, only] = process.argv.slice(2);
if (!target) throw new Error("name a folder for the pictures, or pass --readme");

try {
  await startStack();
  await (target === "--readme" ? savePictures() : saveTours(target));
} finally {
  await stopStack();
}

async function savePictures() {
  for (const save of only ? [PICTURES[only]] : Object.values(PICTURES)) await save();
}

async function saveTours(folder) {
  for (const [name, tour] of Object.entries(TOURS)) {
    if (only && name !== only) continue;
    await tour(await Shop.open(`${name}-shop`), async (state, page) => {
      for (const [size, viewport] of Object.entries(SIZES)) {
        await page.setViewportSize(viewport);
        await page.evaluate(() => scrollTo(0, 0));
        for (const colorScheme of ["light", "dark"]) {
          await page.emulateMedia({ colorScheme });
          await page.screenshot({ path: join(folder, `${state}-${size}-${colorScheme}.png`), fullPage: true });
        }
      }
    });
  }
}

async function settled(page, text) {
  await sees(page, text);
  // A Confirm button is dimmed for its first moments.
  await page.locator("[aria-disabled]").waitFor({ state: "detached" });
  await page.mouse.move(0, 0);
}

async function saveInboxPicture() {
  const shop = await Shop.open("acme");
  await stageExamples(shop);
  const page = await shop.signIn("/", { viewport: { width: 1160, height: 580 }, deviceScaleFactor: 2 });
  await settled(page, "speckled");
  await page.screenshot({ path: join(IMAGES, "inbox.png") });
}

async function saveChangePicture() {
  const shop = await Shop.open("acme");
  const viewport = { width: 1360, height: 1600 };
  const page = await shop.signIn((await stageMerge(shop)).approvalUrl, { viewport, deviceScaleFactor: 2 });
  await settled(page, "Cascade from customer");
  await saveCard(page, "change.png");
}

async function saveRequestPicture() {
  const shop = await Shop.open("acme");
  const viewport = { width: 1360, height: 1000 };
  const page = await shop.signIn((await stageContactUpdate(shop)).approvalUrl, { viewport, deviceScaleFactor: 2 });
  await page.getByText("Headers and body").click();
  await settled(page, "if-match");
  await saveCard(page, "http.png");
}

async function saveCard(page, name) {
  const { x, y, width, height } = await page.locator("mutation-preview-card").boundingBox();
  const clip = {
    x: x - README_MARGIN,
    y: y - README_MARGIN,
    width: width + 2 * README_MARGIN,
    height: height + 2 * README_MARGIN,
  };
  await page.screenshot({ path: join(IMAGES, name), clip });
}
