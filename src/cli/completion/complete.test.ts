import { Command } from "commander";
import { expect, test } from "vitest";
import { buildProgram } from "../program.ts";
import { complete } from "./complete.ts";

const NAMES = { release: ["shop", "search"], context: ["eu", "us"], workload: ["deployment/web"] };

async function offered(line: string) {
  const program = buildProgram().addCommand(
    new Command("outer").addCommand(new Command("inner").argument("<workload...>")),
  );
  const found = await complete(program, line.split(" "), async (placeholder) => NAMES[placeholder] ?? []);
  return found === "files" ? found : found.map(({ value }) => value);
}

test.each([
  ["dep", ["deploy"]],
  ["help dep", ["deploy"]],
  ["-n prod dep", ["deploy"]],
  ["deploy ", ["shop", "search"]],
  ["deploy -n prod --adopt sh", ["shop"]],
  ["deploy shop ", []],
  ["deploy shop --dry", ["--dry-run", "--dry-run=client"]],
  ["deploy shop --on-failure ", ["rollback", "pause", "keep"]],
  ["deploy shop --context ", ["eu", "us"]],
  ["deploy shop --client", ["--client-certificate", "--client-key"]],
  ["--server https://a --token t deploy sh", ["shop"]],
  ["--context ", ["eu", "us"]],
  ["deploy shop --context=u", ["--context=us"]],
  ["deploy shop -f ", "files"],
  ["deploy shop -f a ", "files"],
  ["deploy shop -m ", []],
  ["completion ", ["bash", "zsh", "fish"]],
  ["outer i", ["inner"]],
  ["outer inner deployment/a ", ["deployment/web"]],
])("after '%s'", async (line, expected) => {
  expect(await offered(line)).toEqual(expected);
});
