import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bundleCli } from "../scripts/bundle.ts";
import { bytecodePath } from "../src/cli/bytecode.ts";

const folder = mkdtempSync(join(tmpdir(), "tiderun-bytecode-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const cli = await bundleCli(folder);
const program = join(folder, "program.cjs");
const [source, bytecode] = [readFileSync(program, "utf8"), readFileSync(bytecodePath(program))];

// V8 matches bytecode to its source by length alone, so this edit shows which of the two ran.
const [FROM_BYTECODE, FROM_SOURCE] = ["show this help", "SHOW THIS HELP"];
writeFileSync(program, source.replaceAll(FROM_BYTECODE, FROM_SOURCE));

test.for([
  ["as built", bytecode, [], FROM_BYTECODE],
  ["missing", undefined, [], FROM_SOURCE],
  ["empty", Buffer.alloc(0), [], FROM_SOURCE],
  ["cut short", bytecode.subarray(0, 100_000), [], FROM_SOURCE],
  ["made under other flags", bytecode, ["--no-opt"], FROM_SOURCE],
] as const)("the command runs when its bytecode is %s", ([, content, flags, expected]) => {
  rmSync(bytecodePath(program), { force: true });
  if (content) writeFileSync(bytecodePath(program), content);
  expect(execFileSync(process.execPath, [...flags, cli, "deploy", "--help"], { encoding: "utf8" })).toContain(expected);
});
