import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../scripts/bundle.ts";

const LEAVES = ["src/cli/leaf.ts", "src/kube/leaf.ts", "src/model/leaf.ts", "src/helpers/leaf.ts", "rig/leaf.ts"];
const CASES: [file: string, source: string, rule?: string][] = [
  ["src/engine/down.ts", 'import "../kube/leaf.ts"; import "node:fs";'],
  ["src/plan/pure.ts", 'import "../model/leaf.ts"; import "node:crypto"; import "diff";'],
  ["src/plan/pure.test.ts", 'import "../kube/leaf.ts"; import "node:fs";'],
  ["src/engine/up.ts", 'import "../cli/leaf.ts";', "imports-point-down"],
  ["src/health/type.ts", 'import type { Leaf } from "../kube/leaf.ts";', "imports-point-down"],
  ["src/model/lazy.ts", 'await import("../kube/leaf.ts");', "imports-point-down"],
  ["src/plan/files.ts", 'import "node:fs/promises";', "pure-folders-do-no-io"],
  ["src/strategies/network.ts", 'import "https-proxy-agent";', "pure-folders-do-no-io"],
  ["src/index.ts", 'import "./cli/leaf.ts";', "library-leaves-out-cli"],
  ["src/engine/stray.ts", 'import "../helpers/leaf.ts";', "folder-has-no-layer"],
  ["src/engine/rigged.ts", 'import "../../rig/leaf.ts";', "source-stands-alone"],
  ["src/engine/loop.ts", 'import "./loop.ts";', "no-cycles"],
  ["src/engine/typed-loop.ts", 'import type { Leaf } from "./typed-loop.ts";', "no-cycles"],
  ["src/engine/lost.ts", 'import "./nowhere.ts";', "imports-resolve"],
];

test("the import rules catch each kind of breach, and nothing else", () => {
  const cwd = mkdtempSync(join(tmpdir(), "tiderun-imports-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"), "junction");
  for (const [file, source] of [...LEAVES.map((leaf) => [leaf, "export type Leaf = 1;"] as const), ...CASES]) {
    mkdirSync(dirname(join(cwd, file)), { recursive: true });
    writeFileSync(join(cwd, file), source);
  }

  const cruiser = join(ROOT, "node_modules/dependency-cruiser/bin/dependency-cruise.mjs");
  const args = [cruiser, "src", "--config", join(ROOT, ".dependency-cruiser.js")];
  const { status, stdout } = spawnSync(process.execPath, args, { cwd, encoding: "utf8", env: { NO_COLOR: "1" } });

  const found = [...stdout.matchAll(/error ([\w-]+): (\S+)/g)].map(([, rule, file]) => `${file} ${rule}`);
  const expected = CASES.flatMap(([file, , rule]) => (rule ? `${file} ${rule}` : []));
  expect(found.toSorted()).toEqual(expected.toSorted());
  expect(status).not.toBe(0);
});
