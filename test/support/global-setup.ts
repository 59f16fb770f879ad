import { copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { acquireTarget, type Target } from "../../rig/target.ts";
import { bundle, ROOT } from "../../scripts/bundle.ts";
import { reportSkipped } from "./skipped.ts";

declare module "vitest" {
  interface ProvidedContext {
    target: Target;
    /** This run's own build of the command line, so that runs side by side do not share dist/. */
    cli: string;
  }
}

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const scratch = mkdtempSync(join(tmpdir(), "tiderun-test-"));
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
  const build = (): Promise<unknown> => bundle(join(scratch, "dist"), { cli: "src/cli/main.ts" });
  copyFileSync(join(ROOT, "package.json"), join(scratch, "package.json"));
  // Only the tests that run the command line should fail when it does not build. esbuild has printed why.
  await build().catch(() => {});
  project.onTestsRerun(async () => void (await build()));

  const { target, release } = await acquireTarget(scratch);
  project.provide("target", target);
  project.provide("cli", join(scratch, "dist", "cli.js"));
  return async () => {
    reportSkipped(project);
    await release();
  };
}
