import type { TestProject } from "vitest/node";

export const NEEDS_CONTAINERS = "needs real containers";

export function reportSkipped({ vitest }: TestProject): void {
  const skipped = vitest.state
    .getTestModules()
    .flatMap((file) => [...file.children.allTests("skipped")])
    .filter((test) => {
      const result = test.result();
      return result.state === "skipped" && result.note === NEEDS_CONTAINERS;
    });
  if (skipped.length === 0) return;
  console.log("The node was simulated. These tests need real containers, and were skipped:");
  for (const test of skipped) console.log(`  ${test.module.relativeModuleId} > ${test.fullName}`);
  console.log("To run them, be root on Debian or Ubuntu, or set TIDERUN_TEST_CONTEXT to a cluster such as kind.");
}
