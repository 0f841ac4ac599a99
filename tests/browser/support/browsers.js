// Starts the system's own Chromium or Firefox.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

// Each test opens a window, which is drawn in software.
const FRUGAL = { "layout.frame_rate": 15, "ui.prefersReducedMotion": 1, "dom.ipc.processPrelaunch.enabled": false };

export const BROWSERS = {
  Chromium: () =>
    chromium.launch({ executablePath: find("CHROMIUM_BIN", "chromium"), args: ["--disable-gpu", "--disable-quic"] }),
  // This channel speaks WebDriver BiDi, so it needs no patched Firefox. package.json pins Playwright, since from 1.65
  // on it sends a command that Firefox 153 ESR doesn't know.
  Firefox: (downloadsPath) =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: find("FIREFOX_BIN", "firefox-esr", "firefox"),
      firefoxUserPrefs: FRUGAL,
      downloadsPath,
    }),
};

function find(variable, ...names) {
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = process.env[variable] ?? candidates.find(existsSync);
  if (!found) throw new Error(`put ${names[0]} on PATH, or set ${variable}`);
  return found;
}
