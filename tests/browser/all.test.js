// Every file in specs/, in Chromium.

import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { suite } from "./support/suite.js";

const specs = readdirSync(new URL("specs", import.meta.url)).map((file) => basename(file, ".js"));
suite("Chromium", specs, 3);
