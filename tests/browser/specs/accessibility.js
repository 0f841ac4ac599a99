import assert from "node:assert/strict";
import axe from "axe-core";
import { testIn } from "../support/shop.js";
import { TOURS } from "../support/tour.js";

const LOOKS = [
  { colorScheme: "light", width: 1280 },
  { colorScheme: "dark", width: 360 },
];

async function seriousViolations(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.flatMap(({ id, nodes }) =>
    nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`),
  );
}

for (const [name, tour] of Object.entries(TOURS)) {
  const tourTest = testIn(`${name}-shop`);
  tourTest(`axe finds nothing serious and nothing overflows in the ${name} states`, async (shop) => {
    const problems = [];
    await tour(shop, async (state, page) => {
      for (const { colorScheme, width } of LOOKS) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize({ width, height: 800 });
        const found = await seriousViolations(page);
        if ((await page.evaluate(() => document.documentElement.scrollWidth)) > width) found.push("scrolls sideways");
        problems.push(...found.map((problem) => `${state}, ${colorScheme}: ${problem}`));
      }
    });
    assert.deepEqual(problems, []);
  });
}
