// Saves a picture of each state of the tour, wide and narrow, light and dark: `node screenshots.js FOLDER [TOUR]`.

import { join } from "node:path";
import { Shop } from "./support/shop.js";
import { startStack, stopStack } from "./support/stack.js";
import { TOURS } from "./support/tour.js";

const SIZES = { wide: { width: 1240, height: 620 }, narrow: { width: 375, height: 740 } };
const [folder, onlyTour] = process.argv.slice(2);
if (!folder) throw new Error("name a folder for the pictures");

try {
  await startStack();
  for (const [name, tour] of Object.entries(TOURS)) {
    if (onlyTour && name !== onlyTour) continue;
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
} finally {
  await stopStack();
}
