import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // End-to-end tests mostly wait for pods, so three files of four tests each keep two cores busy but not starved.
    maxWorkers: 3,
    maxConcurrency: 4,
    projects: [
      { test: { name: "unit", include: ["src/**/*.test.ts", "test/*.test.ts"], testTimeout: 60_000 } },
      {
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/support/global-setup.ts",
          setupFiles: "test/support/environment.ts",
          sequence: { groupOrder: 1 },
          maxConcurrency: 4,
          testTimeout: 300_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
