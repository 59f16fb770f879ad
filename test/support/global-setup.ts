import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { acquireTargets, type Target } from "../../rig/target.ts";
import { bundleCli } from "../../scripts/bundle.ts";
import { reportSkipped } from "./skipped.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** The cluster of `test`. Its node is simulated, unless the run was given one cluster for everything. */
    target: Target;
    /** The cluster of `containerTest`. */
    containerTarget: Target;
    /** This run's own build of the command line. */
    cli: string;
    /** The environment before environment.ts cleaned it, for npm, which may need its proxy. */
    inherited: NodeJS.ProcessEnv;
  }
}

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const scratch = mkdtempSync(join(tmpdir(), "tiderun-test-"));
  process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
  // Only the tests that run the command line should fail when it does not build. esbuild has printed why.
  const build = async (): Promise<void> => project.provide("cli", await bundleCli(scratch).catch(() => "not-built"));
  await build();
  project.onTestsRerun(build);

  const { main, simulated } = await acquireTargets(scratch);
  project.provide("target", (simulated ?? main).target);
  project.provide("containerTarget", main.target);
  project.provide("inherited", { ...process.env });
  return async () => {
    reportSkipped(project);
    await Promise.all([main.release(), simulated?.release()]);
  };
}
