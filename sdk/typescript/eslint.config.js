import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "src/generated"] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { eqeqeq: ["error", "always", { null: "ignore" }], "max-lines": ["error", 350], "no-undef": "off" } },
  {
    // A rejection that nobody awaits ends the host's process.
    files: ["src/**/*.{ts,tsx}"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/no-floating-promises": "error", "@typescript-eslint/no-misused-promises": "error" },
  },
);
