// Run from the repository's root, since ESLint looks at nothing above its working directory.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "always", { null: "ignore" }], "prefer-const": "error", "max-lines": ["error", 350] },
  },
  { files: ["tests/browser/**"], languageOptions: { globals: globals.node } },
];
