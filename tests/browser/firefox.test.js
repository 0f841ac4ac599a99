// The main specs again, in Firefox.

import { suite } from "./support/suite.js";

// One test at a time: Firefox has one keyboard focus, which any new window takes.
suite("Firefox", ["decide", "left-out", "revise", "live", "search", "sign-in", "policies", "waiting"], 1);
