import { defineConfig } from "vite";

export default defineConfig({
  root: "page",
  build: { outDir: "../dist", emptyOutDir: true, target: "es2024" },
  // The SDK is linked from this repository, where it has a React of its own.
  resolve: { dedupe: ["react"] },
});
