// The main specs again, in Firefox.

import { suite } from "./support/suite.js";

suite("Firefox", ["decide", "left-out", "revise", "live", "search", "sign-in", "policies", "waiting", "requests"], 2);
